package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/show/pyspy"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/report"
)

// newDumpCommand is py-spy's spelling of the root command.
func newDumpCommand(asPySpy bool) *cobra.Command {
	flags := &dumpFlags{}
	core := ""
	verbosity := 0
	command := &cobra.Command{
		Use:               "dump [flags] (-p PID | -c FILE)",
		Short:             "Print a process's stacks, with py-spy's flags",
		ValidArgsFunction: completeProcesses,
		RunE: func(command *cobra.Command, args []string) error {
			if flags.spy.pid != 0 {
				args = append(args, flags.spy.pid.String())
			}
			flags.contents.locals = verbosity > 0
			if !flags.contents.length.given {
				flags.contents.length.value *= max(verbosity, 1)
			}
			switch {
			case core == "" && len(args) == 0:
				return errors.New("which process? Give its id, as in: dump --pid 4242")
			case core == "":
				return flags.run(command, args)
			case len(args) > 0:
				return errors.New("give --pid or --core, not both")
			}
			if err := flags.check(command); err != nil {
				return err
			}
			return flags.runCore(command, []string{core})
		},
	}
	set := command.Flags()
	set.StringVarP(&core, "core", "c", "", "read this core `FILE`")
	set.CountVarP(&verbosity, "locals", "l", "arguments and local variables; -ll shows more of each")
	set.BoolVarP(&flags.json, "json", "j", false, "print JSON")
	// The root's other flags work here too.
	root := &cobra.Command{}
	flags.registerAll(root)
	root.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	set.AddFlagSet(root.Flags())
	flags.spy.register(command, true, &flags.tree, &flags.pythonOnly)
	flags.spy.byName = asPySpy
	return command
}

// printAsPySpy writes to standard error whatever py-spy's layout has no place for.
func (f *dumpFlags) printAsPySpy(r *report.Report) error {
	if err := inspect.RequirePythonThread(r); err != nil {
		return failure{err}
	}
	options := pyspy.Options{Native: f.spy.native, Locals: f.contents.wantsLocals(), Shorten: f.spy.shortener()}
	var err error
	if f.format == "json" {
		err = render.IndentedJSON(os.Stdout, pyspy.Traces(r, options))
	} else {
		err = pyspy.Text(os.Stdout, r, options)
		for _, line := range render.Findings(r.Findings, textOptionsFor(os.Stderr)) {
			fmt.Fprintln(os.Stderr, line)
		}
	}
	if err != nil {
		return failedToWrite("the report", err)
	}
	warnOf(r.Warnings...)
	for _, p := range r.Processes {
		warnOf(p.Warnings...)
		for _, t := range p.Threads {
			if t.Unsure != "" {
				warnOf(fmt.Sprintf("thread %d: %s", t.TID, t.Unsure))
			}
		}
	}
	return nil
}
