package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/internal/flow/supervise"
)

func newRunCommand() *cobra.Command {
	options := supervise.Options{KillAfter: 5 * time.Second}
	sink := &runSink{}
	out := ""
	contents := &contentFlags{}
	project := &projectFlags{}
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command, and report each crash or hang under it",
		Long: `Run a command and follow all the processes that it starts. Each crash gets a
report on standard error. It needs no root, no core files and no change to the
program, and prints nothing if nothing goes wrong. A sanitizer's error, or an
exit in the middle of a test, counts as a crash. Secrets are masked.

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
			options.Inspect = contents.forRun(sink.detail())
			options.Report = sink.report
			options.Note = sink.note
			sink.masker = learnOwnSecrets(sink.newMasker())
			options.Inspect.Masker = sink.masker
			if options.Inspect.Rules, err = project.rules(); err != nil {
				return err
			}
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
	contents.register(command)
	project.register(command)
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
	if text == "unlimited" { // as py-spy has it
		text = "0"
	}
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
