package main

import (
	"errors"
	"math"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/internal/flow/saved"
)

func newMergeCommand() *cobra.Command {
	flags := &outputFlags{}
	revision := &revisionFlags{}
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
			options, err := revision.options()
			if err := errors.Join(err, flags.check(command)); err != nil {
				return err
			}
			signal.Ignore(syscall.SIGPIPE)
			spareMemory()
			batch := archive.LoadAll(paths)
			reviseAll(command.Context(), batch.Reports, options)
			return flags.printMerged(batch, options.Rules, "no report was found")
		},
	}
	flags.register(command)
	revision.registerSearch(command)
	revision.project.register(command)
	return command
}

// spareMemory is for commands that keep much, and stop no thread that a collection could keep waiting.
func spareMemory() {
	const percent = 40
	debug.SetGCPercent(percent)
	debug.SetMemoryLimit(math.MaxInt64)
}

func (f *outputFlags) printMerged(batch archive.Batch, rules owner.Rules, ifEmpty string) error {
	merged := saved.Merge(batch, rules)
	f.maskSaved(merged)
	if len(merged.Processes) == 0 {
		return failedFor(append([]string{ifEmpty}, merged.Warnings...)...)
	}
	return f.print(merged)
}
