package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/archive"
	"github.com/pystackx/pystackx/internal/profile"
	"github.com/pystackx/pystackx/internal/record"
	"github.com/pystackx/pystackx/internal/symbolize"
)

type recordFlags struct {
	record.Options
	outputs   []string
	rate      bounded
	allFrames bool
}

func newRecordCommand() *cobra.Command {
	flags := &recordFlags{rate: bounded{value: 100, most: 100_000}}
	command := &cobra.Command{
		Use:   "record [flags] -o FILE (PID | -- COMMAND...)",
		Short: "Sample Python and C stacks into a profile",
		Long: `Sample a process, or a command, until it ends, the time is up or you press Ctrl-C.
A command that is still running then is asked to end.

The ending of FILE picks the format: .html (a flame graph), .pb.gz (pprof),
.folded or .speedscope.json.`,
		Example: `  pystackx record -o profile.html --duration 10s 4242
  pystackx record -o waits.html --idle --threads 4242
  pystackx record -o cpu.pb.gz --perf --tree -- python train.py`,
		ValidArgsFunction: completeProcesses,
		RunE:              flags.run,
	}
	set := command.Flags()
	set.StringArrayVarP(&flags.outputs, "output", "o", nil, "write the profile to `FILE`; may be repeated")
	set.VarP((*duration)(&flags.Duration), "duration", "d", "stop after `TIME`, such as 10s")
	set.VarP(&flags.rate, "rate", "r", "take `N` samples a second")
	set.BoolVar(&flags.Idle, "idle", false, "by wall time: sleeping threads count too")
	set.BoolVar(&flags.GIL, "gil", false, "only the thread that holds the GIL")
	set.BoolVar(&flags.Tree, "tree", false, "all descendants too")
	set.BoolVar(&flags.ByThread, "threads", false, "keep each thread's stacks apart")
	set.BoolVar(&flags.Perf, "perf", false, "have the kernel sample, so that nothing is stopped")
	set.BoolVarP(&flags.allFrames, "all-frames", "a", false, "keep the interpreter's plumbing")
	return command
}

func (f *recordFlags) check(command *cobra.Command, args []string) (pid int, err error) {
	switch {
	case len(f.outputs) == 0:
		return 0, errors.New("where should the profile go? Give a file, as in: -o profile.html")
	case f.Perf && f.Idle:
		return 0, errors.New("--perf samples only running threads, so it cannot be used with --idle")
	case command.ArgsLenAtDash() == 0 && len(args) > 0:
	case len(args) != 1 || strings.Trim(args[0], "0123456789") != "":
		return 0, errors.New("give one process id, or a command after --")
	default:
		pids, err := parsePIDs(command, args)
		if err != nil {
			return 0, err
		}
		pid = pids[0]
	}
	for _, name := range f.outputs {
		if _, err := profile.WriterFor(name); err != nil {
			return 0, err
		}
		if err := archive.CheckWritable(name); err != nil {
			return 0, failure{err}
		}
	}
	return pid, nil
}

func (f *recordFlags) run(command *cobra.Command, args []string) error {
	pid, err := f.check(command, args)
	if err != nil {
		return err
	}
	recorder, err := record.New(f.options())
	if err != nil {
		return failure{err}
	}
	var started *record.Command
	if pid == 0 {
		if started, err = record.Start(args); err != nil {
			return failure{fmt.Errorf("cannot run the command: %w", err)}
		}
		pid = started.Process.Pid
	} else {
		args = nil
	}
	bar := newProgress()
	recorder.Progress = func(elapsed time.Duration, tally profile.Tally) {
		bar.show("recording: %.1f s, %d samples, %d lost; Ctrl-C ends it", elapsed.Seconds(), tally.Samples, tally.Lost)
	}
	recorder.Warn = func(warning string) {
		bar.clear()
		complain(errors.New("warning: " + warning))
	}
	result, err := recorder.Record(pid, args)
	bar.clear()
	if err == nil {
		err = f.save(result)
	}
	if started != nil {
		if state := started.End(result.Signal); state != nil && !state.Success() {
			complain(fmt.Errorf("the command ended with %v", state))
		}
	}
	if err != nil {
		return failure{err}
	}
	return nil
}

func (f *recordFlags) options() record.Options {
	signals := make(chan os.Signal, 4)
	for _, each := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGTSTP} {
		// A script's background job starts with SIGINT ignored, and is still sent it to end a recording.
		if each == syscall.SIGINT || !signal.Ignored(each) {
			signal.Notify(signals, each)
		}
	}
	f.Rate, f.Signals = f.rate.value, signals
	if f.allFrames {
		f.Detail = symbolize.Everything
	}
	return f.Options
}

func (f *recordFlags) save(result record.Result) (err error) {
	for _, name := range f.outputs {
		write, _ := profile.WriterFor(name)
		err = errors.Join(err, archive.Replace(name, func(w io.Writer) error { return write(result.Profile, w) }))
	}
	for _, warning := range result.Warnings {
		complain(errors.New("warning: " + warning))
	}
	complain(errors.New(result.Summary))
	if err == nil {
		complain(errors.New("wrote " + strings.Join(f.outputs, ", ")))
	}
	return err
}
