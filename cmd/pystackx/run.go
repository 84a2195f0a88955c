package main

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/archive"
	"github.com/pystackx/pystackx/internal/render"
	"github.com/pystackx/pystackx/internal/report"
	"github.com/pystackx/pystackx/internal/supervise"
)

func newRunCommand() *cobra.Command {
	options, sink, out := supervise.Options{KillAfter: 5 * time.Second}, &runSink{}, ""
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command, and report each crash or hang under it",
		Long: `Run a command and follow all the processes that it starts. Each crash gets a
report on standard error. It needs no root, no core files and no change to the
program, and prints nothing if nothing goes wrong.

A time-out or SIGTERM dumps all the processes, then ends them. SIGQUIT dumps
them and goes on.

Exit status: the command's (128 + N for signal N); 124 after a time-out; 126 if
the command cannot be run; 127 if it is not found.`,
		Example: `  pystackx run -- make test
  pystackx run --timeout 20m --idle-timeout 5m --out crashes -- pytest -n 4`,
		RunE: func(command *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return errors.New("which command? Give it after --, as in: pystackx run -- make test")
			}
			if err = sink.check(command); err == nil && command.Flags().Changed("out") {
				sink.folder, err = archive.OpenFolder(out)
			}
			if err != nil {
				return err
			}
			options.Detail, options.Report, options.Note = sink.detail(), sink.report, sink.note
			status := supervise.Run(args, options)
			sink.summarise()
			return exitStatus(status)
		},
	}
	set := command.Flags()
	set.SetInterspersed(false)
	set.Var((*duration)(&options.Timeout), "timeout", "dump and end all after `TIME`, such as 90s or 10m")
	set.Var((*duration)(&options.IdleTimeout), "idle-timeout", "the same after `TIME` with no output")
	set.Var((*duration)(&options.KillAfter), "kill-after", "`TIME` between SIGTERM and SIGKILL")
	set.StringVar(&out, "out", "", "save JSON, Markdown, HTML and JUnit XML in `DIR`")
	set.BoolVar(&options.FailOnCrash, "fail-on-crash", false, "exit 1 if the command succeeds despite a crash")
	set.BoolVar(&options.NoTrace, "no-trace", false, "leave ptrace to the command; only time-outs dump")
	sink.register(command)
	_ = command.MarkFlagDirname("out")
	return command
}

// A duration is a flag for which a bare number means seconds, as for timeout(1).
type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("write a time such as 90s, 10m or 1h30m")
	}
	*d = duration(parsed)
	return nil
}

// A runSink sends reports everywhere that they are wanted. Standard error comes
// first, and no failure to write changes the exit status.
type runSink struct {
	outputFlags
	folder *archive.Folder
	// saved counts the reports in the folder, and summarised those in its summaries.
	saved, summarised int
}

func onGitHub() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

func (s *runSink) write(text string) {
	if onGitHub() {
		text = render.WithoutWorkflowCommands(text)
	}
	_, _ = os.Stderr.WriteString(text)
}

func (s *runSink) note(text string) { s.write("pystackx: " + render.Escape(text) + "\n") }

func (s *runSink) report(r *report.Report) {
	var text strings.Builder
	text.WriteString("\n") // the command may be in mid-line
	options := textOptionsFor(os.Stderr)
	options.AllFrames = s.allFrames
	_ = render.Write(&text, s.format, []*report.Report{r}, options)
	s.write(text.String() + "\n")
	if onGitHub() {
		_, _ = os.Stderr.WriteString(render.Annotation(r, os.Getenv("GITHUB_WORKSPACE")))
		if err := appendStepSummary(r); err != nil {
			s.note("cannot write the step summary: " + err.Error())
		}
	}
	if s.folder == nil {
		return
	}
	path, err := s.folder.Save(r)
	if err != nil {
		s.note(err.Error())
		return
	}
	s.note("saved " + path)
	// After a hang we may be killed at any moment. A flood of crashes must not be summarised each time.
	if s.saved++; r.Hang != nil || s.saved >= 2*s.summarised {
		s.summarise()
	}
}

func (s *runSink) summarise() {
	if s.saved == s.summarised {
		return
	}
	if err := s.folder.Summarise(s.allFrames); err != nil {
		s.note(err.Error())
	}
	s.summarised = s.saved
}

func appendStepSummary(r *report.Report) error {
	const largestSummary = 1 << 20 // GitHub drops the whole of a larger one
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	var text strings.Builder
	_ = render.Markdown(&text, []*report.Report{r}, false)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if stat, err := file.Stat(); err == nil && stat.Size()+int64(text.Len()) > largestSummary {
		return errors.New("it would pass GitHub's limit of 1 MB")
	}
	_, err = file.WriteString(text.String())
	return err
}
