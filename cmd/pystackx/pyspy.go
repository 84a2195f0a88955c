package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/flow/record"
	"github.com/pystackx/pystackx/internal/show/pyspy"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/version"
)

// pySpyName is the name under which the command takes py-spy's defaults, and gives its output.
const pySpyName = "py-spy"

func newPySpyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   pySpyName,
		Short: "pystackx, with the commands and the output of py-spy 0.4",
		// Programs look for a number here.
		Version:       "0.4.2 (pystackx " + version.Number + ")",
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          cobra.NoArgs,
		RunE:          func(*cobra.Command, []string) error { return errors.New("give a command: dump, record or top") },
	}
	command.Flags().BoolP("version", "V", false, "print the version")
	command.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	command.AddCommand(newDumpCommand(true), newRecordCommand(true), newTopCommand(true))
	for _, each := range command.Commands() {
		each.Use = each.Name() + " [flags]"
		each.Long = ""
		each.Example = ""
	}
	return command
}

// pySpyFlags are those that all three of its commands have.
type pySpyFlags struct {
	// byName is set if the command was called by py-spy's name.
	byName            bool
	pid               processID
	native, fullNames bool
}

func (f *pySpyFlags) register(command *cobra.Command, byName bool, tree, pythonOnly *bool) {
	f.byName = byName
	set := command.Flags()
	set.VarP(&f.pid, "pid", "p", "the process's id, in decimal or hex")
	set.BoolVarP(tree, "subprocesses", "s", false, "all descendants too")
	set.BoolVar(pythonOnly, "nonblocking", false, "never stop the process; there are then no C frames")
	set.BoolVarP(&f.native, "native", "n", false, "C frames too")
	set.BoolVar(&f.fullNames, "full-filenames", false, "do not shorten the paths of Python files")
	_ = command.RegisterFlagCompletionFunc("pid", completeProcesses)
	command.PreRun = func(*cobra.Command, []string) {
		if f.native && *pythonOnly { // py-spy refuses, though PyTorch's debug server asks for it
			warnOf("there are no C frames with --nonblocking, so --native is ignored")
		}
	}
	if byName {
		hide(command, "tree", "python-only")
	} else {
		hide(command, "subprocesses", "nonblocking", "native", "full-filenames")
	}
}

func (f *pySpyFlags) shortener() func(file string) string {
	if f.fullNames {
		return func(file string) string { return file }
	}
	return pyspy.Shortener(fileExists)
}

// awaitPython fails, as py-spy does, if no interpreter that can be read turns up soon.
func (f *samplingFlags) awaitPython(pid int) error {
	const interval = 10 * time.Millisecond
	// A process that was named may still be in exec. A command may first run a script, such as a pyenv shim.
	patience := 500 * time.Millisecond
	isCommand := f.spy.pid == 0
	if isCommand || f.Tree {
		patience = 3 * time.Second
	}
	deadline := time.Now().Add(patience)
	for {
		lastTry := time.Now().After(deadline) || len(f.Signals) > 0
		err := inspect.RequireInterpreter(pid, f.Tree)
		if err == nil {
			return nil
		}
		ended := !procfs.Alive(pid)
		if ended && isCommand {
			return failure{errors.New("the command ended before a Python interpreter could be read in it")}
		}
		if ended || lastTry {
			return failure{err}
		}
		time.Sleep(interval)
	}
}

// checkSamples fails where py-spy would write no profile. py-spy draws no flame graph of nothing, though it does write
// its other formats for a program that was only idle.
func (f *recordFlags) checkSamples(result record.Result) error {
	if !f.spy.byName || result.Samples > 0 {
		return nil
	}
	if f.format != "flamegraph" && result.Lost == 0 {
		return nil
	}
	reasons := []error{errors.New("no sample was taken, so no profile is written")}
	for _, warning := range result.Warnings {
		reasons = append(reasons, errors.New(warning))
	}
	return errors.Join(reasons...)
}

func hide(command *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = command.Flags().MarkHidden(name) // it fails only for a flag that the command lacks
	}
}

// A processID is a flag for one.
type processID int

func (p *processID) Type() string   { return "PID" }
func (p *processID) String() string { return strconv.Itoa(int(*p)) }

func (p *processID) Set(text string) error {
	base := 10
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex {
		text = digits
		base = 16
	}
	pid, err := strconv.ParseInt(text, base, 32)
	if err != nil || pid <= 0 {
		return errors.New("that is not a process id")
	}
	*p = processID(pid)
	return nil
}
