package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/internal/flow/triage"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/report"
)

type triageFlags struct {
	outputFlags
	cores coreFlags
	known string
}

func newTriageCommand() *cobra.Command {
	flags := &triageFlags{}
	command := &cobra.Command{
		Use:   "triage [flags] PATH...",
		Short: "Group saved reports and cores by bug",
		Long: `Group reports and cores from many runs by signature, most frequent first.
In a folder, at any depth, it reads *.json, *.jsonl and files with "core" in
their name. "-" is standard input. What cannot be read is named and skipped.

With --known, the exit status is 1 if a signature is not in that file, which
has one to a line; "#" starts a comment. One that a release has since corrected
still counts, and the line to replace it with is printed. The status is also 1
if a path is missing, or a report or core cannot be read whole.

--lib-path and --debuginfod also name the frames of saved reports, by build id.`,
		Example: `  pystackx triage artifacts/
  pystackx triage --known known-crashes.txt crashes/ core.4242`,
		RunE: flags.run,
	}
	flags.registerFormats(command, "text", "json")
	flags.cores.register(command)
	command.Flags().StringVar(&flags.known, "known", "", "accept the signatures in `FILE`")
	return command
}

func (f *triageFlags) run(command *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return errors.New("which reports? Give folders, reports or cores")
	}
	files, rules, err := f.cores.read()
	var known triage.Known
	if err == nil && command.Flags().Changed("known") {
		err = withInput(f.known, func(input *os.File) (err error) {
			known, err = triage.ParseKnown(input)
			return err
		})
	}
	if err = errors.Join(err, f.check(command)); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE)
	options := pystackx.Options{Files: files, Helpers: rules.Helpers, Packages: rules.Packages, ShowSecrets: f.showSecrets}
	reader := triage.Reader{Core: func(input *os.File) (*report.Report, error) {
		return pystackx.CoreFrom(command.Context(), input, options)
	}}
	saved := newReviser(command.Context(), files, rules)
	if saved.hasWork() {
		reader.Revise = saved.revise
	}
	result, coverage := triage.Group(paths, reader)
	saved.finish()
	f.newMasker().Mask(result)
	for _, warning := range result.Warnings {
		complain(errors.New(warning))
	}
	nothingRead := coverage.Read == 0 && len(coverage.Unread) > 0
	if nothingRead && known == nil {
		return exitStatus(exitFailure)
	}
	var unknown int
	var outdated []triage.Replacement
	if known != nil {
		unknown, outdated = known.Mark(result)
	}
	if f.format == "json" {
		err = render.IndentedJSON(os.Stdout, result)
	} else if len(result.Groups) > 0 || len(coverage.Unread) == 0 { // "No crashes" needs all to have been read
		err = render.Triage(os.Stdout, result, textOptionsFor(os.Stdout))
	}
	for _, r := range outdated {
		complain(fmt.Errorf("in %s, replace %s with: %s  # %s", f.known, r.Previous, r.Group.Signature, r.Group.Title))
	}
	var reasons []error
	if unknown > 0 {
		reasons = append(reasons, fmt.Errorf("new signatures, which are not in %s: %d", f.known, unknown))
	}
	if known != nil {
		for _, path := range coverage.Unread {
			reasons = append(reasons, fmt.Errorf("a new bug may be in %s, which could not be read whole", path))
		}
	}
	// A write error comes alone, since a closed pipe counts as success.
	switch {
	case len(reasons) > 0:
		return failure{errors.Join(reasons...)}
	case err != nil:
		return failure{fmt.Errorf("cannot write the result: %w", err)}
	}
	return nil
}
