package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/internal/flow/record"
	"github.com/pystackx/pystackx/internal/show/profile"
)

// samplingFlags are shared by record and top.
type samplingFlags struct {
	record.Options
	secretFlags
	spy     pySpyFlags
	rate    bounded
	outputs []string
}

func (f *samplingFlags) register(command *cobra.Command, asPySpy bool) {
	f.rate = bounded{value: 100, most: 1_000_000}
	set := command.Flags()
	set.VarP((*duration)(&f.Duration), "duration", "d", "stop after `TIME`, such as 10s")
	set.VarP(&f.rate, "rate", "r", "take `N` samples a second")
	set.BoolVarP(&f.Idle, "idle", "i", false, "by wall time: sleeping threads count too")
	set.BoolVarP(&f.GIL, "gil", "g", false, "only the thread that holds the GIL")
	set.BoolVar(&f.Tree, "tree", false, "all descendants too")
	set.BoolVar(&f.PythonOnly, "python-only", false, "no C frames, so that nothing is ever stopped")
	set.BoolVarP(&f.Style.AllFrames, "all-frames", "a", false, "keep the interpreter's plumbing")
	f.registerRedact(command)
	f.spy.register(command, asPySpy, &f.Tree, &f.PythonOnly)
}

// target returns 0 if the arguments are a command.
func (f *samplingFlags) target(command *cobra.Command, args []string) (pid int, err error) {
	switch {
	case f.spy.pid != 0 && len(args) == 0:
		return int(f.spy.pid), nil
	case f.spy.pid == 0 && len(args) > 0 && (command.ArgsLenAtDash() == 0 || f.spy.byName):
		return 0, nil
	case f.spy.pid != 0 || len(args) != 1 || strings.Trim(args[0], "0123456789") != "":
		return 0, errors.New("give one process id, or a command after --")
	}
	pids, err := parsePIDs(command, args)
	if err != nil {
		return 0, err
	}
	return pids[0], nil
}

// checkOutputs picks a format for each file by its ending, unless one is named.
func (f *samplingFlags) checkOutputs(named string) error {
	for _, file := range f.outputs {
		format, err := profile.FormatOf(file)
		if named != "" {
			format, err = profile.FormatNamed(named)
		}
		if err != nil {
			return err
		}
		if err := archive.CheckWritable(file); err != nil {
			return failure{err}
		}
		f.Formats = append(f.Formats, format)
	}
	return nil
}

// listen completes the options. Its result is their Signals.
func (f *samplingFlags) listen(more ...os.Signal) chan os.Signal {
	signals := make(chan os.Signal, 4)
	for _, each := range append(more, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGTSTP) {
		// A script's background job starts with SIGINT ignored, and is still sent it to end a recording.
		if each == syscall.SIGINT || !signal.Ignored(each) {
			signal.Notify(signals, each)
		}
	}
	// Ignoring it would be inherited by a command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	f.Rate = f.rate.value
	f.Signals = signals
	f.ShowSecrets = f.showSecrets
	f.HideNative = f.spy.byName && !f.spy.native
	f.Style.PySpy = f.spy.byName
	if f.spy.byName || f.spy.fullNames {
		f.Style.Shorten = f.spy.shortener()
	}
	return signals
}

func (f *samplingFlags) start(command *record.Command) error {
	if f.spy.byName {
		command.DropSudo()
	}
	if err := command.Start(); err != nil {
		return failure{fmt.Errorf("cannot run the command: %w", err)}
	}
	return nil
}

func endCommand(command *record.Command, signal os.Signal) {
	if state := command.End(signal); state != nil && !state.Success() {
		complain(fmt.Errorf("the command ended with %v", state))
	}
}

func (f *samplingFlags) write(p *profile.Profile) (err error) {
	for i, file := range f.outputs {
		err = errors.Join(err, archive.Replace(file, func(w io.Writer) error { return f.Formats[i].Write(p, w) }))
	}
	return err
}

func warnOf(warnings ...string) {
	for _, warning := range warnings {
		complain(errors.New("warning: " + warning))
	}
}
