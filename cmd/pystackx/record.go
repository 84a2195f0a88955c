package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/flow/record"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/show/view"
)

type recordFlags struct {
	samplingFlags
	format string
}

func newRecordCommand(asPySpy bool) *cobra.Command {
	flags := &recordFlags{}
	command := &cobra.Command{
		Use:   "record [flags] (PID | -- COMMAND...)",
		Short: "Sample Python and C stacks into a profile",
		Long: `Sample a process, or a command, until it ends, the time is up or you press Ctrl-C.
A command that is still running then is asked to end.

With no -o, the functions that took most time are listed. The ending of FILE picks
the format: .html or .svg (a flame graph), .trace.json (a timeline), .pb.gz (pprof),
.folded or .speedscope.json. py-spy's flags are taken too.`,
		Example: `  pystackx record --duration 10s 4242
  pystackx record -o profile.html --duration 10s 4242
  pystackx record -o waits.html --tasks 4242
  pystackx record -o stall.trace.json 4242
  pystackx record -o cpu.pb.gz --perf --tree -- python train.py`,
		ValidArgsFunction: completeProcesses,
		RunE:              flags.run,
	}
	set := command.Flags()
	set.StringArrayVarP(&flags.outputs, "output", "o", nil, "write the profile to `FILE`; may be repeated")
	set.BoolVar(&flags.Tasks, "tasks", false, "by wall time, with suspended tasks and greenlets")
	set.BoolVarP(&flags.ByThread, "threads", "t", false, "keep each thread's stacks apart")
	set.BoolVar(&flags.Style.Processes, "processes", false, "with --tree, keep like workers apart")
	set.BoolVar(&flags.Perf, "perf", false, "have the kernel sample, so that nothing is stopped")
	set.StringVarP(&flags.format, "format", "f", "", "`FORMAT`: "+strings.Join(profile.FormatNames(), ", "))
	set.BoolVarP(&flags.FirstLines, "function", "F", false, "put each function's samples on its first line")
	set.BoolVar(&flags.Style.NoLines, "nolineno", false, "leave out line numbers")
	set.Bool("hideprogress", false, "")
	set.Bool("capture", false, "")
	flags.register(command, asPySpy)
	hide(command, "hideprogress", "capture")
	if !asPySpy {
		hide(command, "format", "function", "nolineno")
	}
	return command
}

func (f *recordFlags) check(command *cobra.Command, args []string) (pid int, err error) {
	switch {
	case f.Perf && (f.Idle || f.Tasks):
		return 0, errors.New("--perf samples only running threads, so it cannot be used with --idle or --tasks")
	case f.Perf && f.PythonOnly:
		return 0, errors.New("give --perf or --python-only; neither stops anything")
	case f.GIL && f.Tasks:
		return 0, errors.New("--gil cannot be used with --tasks, as a suspended task holds no GIL")
	}
	if pid, err = f.target(command, args); err != nil {
		return 0, err
	}
	if f.spy.byName {
		f.format = cmp.Or(f.format, "flamegraph")
	}
	if len(f.outputs) == 0 && f.format != "" {
		name := strconv.Itoa(pid)
		if pid == 0 {
			name = path.Base(args[0])
		}
		ending := cmp.Or(map[string]string{"flamegraph": ".svg", "raw": ".txt"}[f.format], ".json")
		f.outputs = []string{name + "-" + time.Now().Format(time.RFC3339) + ending}
	}
	return pid, f.checkOutputs(f.format)
}

func (f *recordFlags) run(command *cobra.Command, args []string) error {
	pid, err := f.check(command, args)
	if err != nil {
		return err
	}
	f.listen()
	bar := newProgress()
	if hidden, _ := command.Flags().GetBool("hideprogress"); hidden {
		bar.onTerminal = false
	}
	f.Progress = func(elapsed time.Duration, tally profile.Tally) {
		bar.show("recording: %.1f s, %d samples, %d lost; Ctrl-C ends it", elapsed.Seconds(), tally.Samples, tally.Lost)
	}
	f.Warn = func(warning string) {
		bar.clear()
		warnOf(warning)
	}
	recorder, err := record.New(f.Options)
	if err != nil {
		return failure{err}
	}
	var result record.Result
	if pid == 0 {
		started := record.NewCommand(args)
		if err := f.start(started); err != nil {
			return err
		}
		pid = started.Process.Pid
		defer func() { endCommand(started, result.Signal) }()
	} else {
		args = nil
	}
	if f.spy.byName {
		if err := f.awaitPython(pid); err != nil {
			return err
		}
		fmt.Printf("py-spy> Sampling process %d at %d Hz; Ctrl-C ends it.\n", pid, f.Rate)
	}
	result, err = recorder.Record(pid, args)
	bar.clear()
	if err == nil {
		err = f.save(result)
	}
	if err != nil {
		return failure{err}
	}
	return nil
}

func (f *recordFlags) save(result record.Result) error {
	if err := f.checkSamples(result); err != nil {
		return err
	}
	err := f.write(result.Profile)
	files := strings.Join(f.outputs, ", ")
	if len(f.outputs) == 0 && result.Samples > 0 {
		err = profile.WriteTable(result.Profile, os.Stdout, textOptionsFor(os.Stdout).Width)
	}
	warnOf(result.Warnings...)
	if f.spy.byName && err == nil {
		fmt.Printf("py-spy> Wrote '%s'. Samples: %d Errors: %d\n", view.Escape(files), result.Samples, result.Lost)
		return nil
	}
	complain(errors.New(result.Summary))
	if err == nil && files != "" {
		complain(errors.New("wrote " + files))
	}
	return err
}
