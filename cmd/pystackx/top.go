package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/flow/record"
	"github.com/pystackx/pystackx/internal/flow/top"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/sys/terminal"
)

type topFlags struct{ samplingFlags }

func newTopCommand(asPySpy bool) *cobra.Command {
	flags := &topFlags{}
	flags.Interval = time.Second
	command := &cobra.Command{
		Use:   "top [flags] (PID | -- COMMAND...)",
		Short: "Watch functions, threads and findings, live",
		Long: `Show where a process spends its time, what its threads and tasks wait for, and the
cause of a hang as it arises. With no terminal, print a table at each interval.

Keys: tab switches between functions and threads, enter opens a row's stack,
f the findings. s sorts, / filters, c switches between CPU and wall time,
p pauses, w saves a profile, and q quits. py-spy's flags are taken too.`,
		Example: `  pystackx top 4242
  pystackx top --tree -- python train.py
  pystackx top --python-only --delay 10s 4242 >top.log`,
		ValidArgsFunction: completeProcesses,
		RunE:              flags.run,
	}
	command.Flags().Var((*duration)(&flags.Interval), "delay", "show news every `TIME`")
	command.Flags().StringArrayVarP(&flags.outputs, "output", "o", nil, "save to `FILE`, at w and at the end")
	flags.register(command, asPySpy)
	return command
}

func (f *topFlags) check(command *cobra.Command, args []string) (pid int, err error) {
	if pid, err = f.target(command, args); err == nil {
		err = f.checkOutputs("")
	}
	switch {
	case err != nil:
		return 0, err
	case f.Interval < 10*time.Millisecond:
		return 0, errors.New("--delay must be at least 10ms")
	case slices.ContainsFunc(f.Formats, func(format profile.Format) bool { return format.Wall }):
		return 0, errors.New("top keeps no timeline; use record for that")
	}
	return pid, nil
}

func (f *topFlags) run(command *cobra.Command, args []string) error {
	pid, err := f.check(command, args)
	if err != nil {
		return err
	}
	signals := f.listen(syscall.SIGQUIT)
	screen := textOptionsFor(os.Stdout)
	options := top.Options{
		Options: f.Options, PID: pid, Colour: screen.Colour,
		Interactive: screen.Width > 0 && os.Getenv("TERM") != "dumb" && terminal.InForeground(),
	}
	options.Formats = nil
	options.Colour = options.Colour && options.Interactive
	var result record.Result
	if pid == 0 {
		started := record.NewCommand(args)
		if options.Interactive {
			release, err := holdOutput(started)
			if err != nil {
				return failure{fmt.Errorf("cannot keep the command's output: %w", err)}
			}
			defer release()
		}
		if err := f.start(started); err != nil {
			return err
		}
		options.PID = started.Process.Pid
		options.Command = args
		defer func() { endCommand(started, result.Signal) }()
	}
	if f.spy.byName {
		if err := f.awaitPython(options.PID); err != nil {
			return err
		}
	}
	options.Save = func(p *profile.Profile) (string, error) { return f.save(p, options.PID) }
	result, err = top.Run(options, signals)
	warnOf(result.Warnings...)
	if result.Profile != nil && len(f.outputs) > 0 {
		err = errors.Join(err, f.write(result.Profile))
	}
	if err != nil {
		return failure{err}
	}
	return nil
}

// save makes up a name if none was given.
func (f *topFlags) save(p *profile.Profile, pid int) (where string, err error) {
	files := f.samplingFlags
	if len(files.outputs) == 0 {
		files.outputs = []string{fmt.Sprintf("pystackx-%d-%s.html", pid, time.Now().Format("20060102-150405"))}
		if err := files.checkOutputs(""); err != nil {
			return "", err
		}
	}
	return strings.Join(files.outputs, ", "), files.write(p)
}

// holdOutput keeps a command off the terminal, and prints what it wrote there once the view has gone.
func holdOutput(command *record.Command) (release func(), err error) {
	held, err := os.CreateTemp("", "pystackx-output")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(held.Name())
	command.Stdout = held
	if textOptionsFor(os.Stderr).Width > 0 {
		command.Stderr = held
	}
	if textOptionsFor(os.Stdin).Width > 0 {
		command.Stdin = nil
	}
	return func() {
		_, _ = io.Copy(os.Stdout, io.NewSectionReader(held, 0, math.MaxInt64))
		_ = held.Close()
	}, nil
}
