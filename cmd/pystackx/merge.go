package main

import (
	"errors"
	"math"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/report"
)

func newMergeCommand() *cobra.Command {
	flags := &outputFlags{}
	search := &coreFlags{}
	command := &cobra.Command{
		Use:   "merge [flags] PATH...",
		Short: "Make one report of many, and name the odd one out",
		Long: `Make one report of many saved ones, from any hosts, and work the findings out
again. A PATH is a file, a folder of .json files, or "-" for standard input.
One that cannot be read costs a warning.`,
		Example: `  pystackx merge --brief dumps/
  pystackx merge --json node-*.json > job.json`,
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("which reports? Give files or folders of JSON that pystackx has written")
			}
			files, rules, err := search.read()
			if err := errors.Join(err, flags.check(command)); err != nil {
				return err
			}
			signal.Ignore(syscall.SIGPIPE)
			spareMemory()
			reports, warnings := archive.LoadAll(paths)
			saved := newReviser(command.Context(), files, rules)
			for _, r := range reports {
				saved.revise(r)
			}
			saved.finish()
			return flags.printMerged(reports, warnings, "no report was found")
		},
	}
	flags.register(command)
	search.registerSearch(command)
	return command
}

// spareMemory is for commands that keep much, and stop no thread that a collection could keep waiting.
func spareMemory() {
	const percent = 40
	debug.SetGCPercent(percent)
	debug.SetMemoryLimit(math.MaxInt64)
}

func (f *outputFlags) printMerged(reports []*report.Report, warnings []string, ifEmpty string) error {
	merged := diagnose.Merge(reports)
	merged.Warnings = append(warnings, merged.Warnings...)
	f.maskSaved(merged)
	if len(merged.Processes) > 0 {
		return f.print(merged)
	}
	problems := []error{errors.New(ifEmpty)}
	for _, warning := range merged.Warnings {
		problems = append(problems, errors.New(warning))
	}
	return failure{errors.Join(problems...)}
}
