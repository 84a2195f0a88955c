package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/flow/record"
	"github.com/pystackx/pystackx/internal/show/pyspy"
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

// pySpyFlags are the flags that all three of py-spy's commands have.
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
	return pyspy.Shortener(inspect.FileExists)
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
	return failedFor(append([]string{"no sample was taken, so no profile is written"}, result.Warnings...)...)
}

func hide(command *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = command.Flags().MarkHidden(name) // it fails only for a flag that the command lacks
	}
}
