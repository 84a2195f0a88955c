package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/internal/flow/saved"
	"github.com/pystackx/pystackx/internal/flow/triage"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/report"
)

type triageFlags struct {
	outputFlags
	revision revisionFlags
	known    string
	update   bool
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
has one to a line; "#" starts a comment. A saved report also counts by the
signature that it came with. The status is also 1 if a path is missing, or a
report or core cannot be read whole.

--update works out the present signature of each saved report that the file
accepts, and adds it to the file. It removes nothing, and accepts no new bug.

--lib-path and --debuginfod also name the frames of saved reports, by build id.`,
		Example: `  pystackx triage artifacts/
  pystackx triage --known known-crashes.txt crashes/ core.4242
  pystackx triage --known known-crashes.txt --update crashes/`,
		RunE: flags.run,
	}
	flags.registerFormats(command, "text", "json")
	flags.revision.register(command)
	flags.revision.project.register(command)
	command.Flags().StringVar(&flags.known, "known", "", "accept the signatures in `FILE`")
	command.Flags().BoolVar(&flags.update, "update", false, "add to that file its bugs' present signatures")
	return command
}

func (f *triageFlags) run(command *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return errors.New("which reports? Give folders, reports or cores")
	}
	if err := f.check(command); err != nil {
		return err
	}
	known, err := f.readKnown(command)
	if err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE)
	result, err := f.group(command.Context(), paths)
	if err != nil {
		return err
	}
	switch {
	case f.update:
		return f.updateList(known, result)
	case known != nil:
		return f.gate(known, result)
	case result.Read == 0 && len(result.Unread) > 0:
		return exitStatus(exitFailure)
	}
	return f.printGroups(result)
}

// readKnown returns nil if no list was given.
func (f *triageFlags) readKnown(command *cobra.Command) (known *triage.Known, err error) {
	given := command.Flags().Changed("known")
	if f.update && (!given || f.known == "-") {
		return nil, errors.New("--update needs the file to change: give --known FILE")
	}
	if !given {
		return nil, nil
	}
	err = withInput(f.known, func(input *os.File) error {
		known, err = triage.ParseKnown(input)
		return err
	})
	return known, err
}

// group also prints the warnings.
func (f *triageFlags) group(ctx context.Context, paths []string) (*triage.Result, error) {
	files, err := f.revision.files()
	if err != nil {
		return nil, err
	}
	revision, err := f.revision.options()
	if err != nil {
		return nil, err
	}
	revision.Always = f.update
	forCores := pystackx.Options{
		Files: files, Helpers: revision.Rules.Helpers, Packages: revision.Rules.Packages, ShowSecrets: f.showSecrets,
	}
	reader := triage.Reader{Core: func(input *os.File) (*report.Report, error) {
		return pystackx.CoreFrom(ctx, input, forCores)
	}}
	reviser := saved.NewReviser(ctx, revision)
	if reviser.HasWork() {
		reader.Revise = reviser.Revise
	}
	result := triage.Group(paths, reader)
	warnOf(reviser.Close()...)
	f.newMasker().Mask(result.Triage)
	for _, warning := range result.Warnings {
		say("%s", warning)
	}
	return result, nil
}

func (f *triageFlags) printGroups(result *triage.Result) error {
	if f.format == "json" {
		return failedToWrite("the result", render.IndentedJSON(os.Stdout, result.Triage))
	}
	// "No crashes" is true only if everything has been read.
	if len(result.Groups) == 0 && len(result.Unread) > 0 {
		return nil
	}
	return failedToWrite("the result", render.Triage(os.Stdout, result.Triage, textOptionsFor(os.Stdout)))
}

// gate fails if a bug is new, or might be.
func (f *triageFlags) gate(known *triage.Known, result *triage.Result) error {
	judgement := known.Judge(result)
	writeErr := f.printGroups(result)
	for _, r := range judgement.Outdated {
		say("in %s, replace %s with: %s  # %s", f.known, r.Previous, r.Signature, r.Title)
	}
	var reasons []string
	if judgement.Unknown > 0 {
		reasons = append(reasons, fmt.Sprintf("new signatures, which are not in %s: %d", f.known, judgement.Unknown))
	}
	reasons = append(reasons, doubtsAbout(result.Unread)...)
	// The write error must not be joined to the reasons, since a closed pipe counts as success.
	if len(reasons) > 0 {
		return failedFor(reasons...)
	}
	return writeErr
}

func doubtsAbout(unread []string) (doubts []string) {
	for _, path := range unread {
		doubts = append(doubts, fmt.Sprintf("a new bug may be in %s, which could not be read whole", path))
	}
	return doubts
}

func (f *triageFlags) updateList(known *triage.Known, result *triage.Result) error {
	// A report that was not read might show that a present signature also stands for a bug that was never accepted.
	if len(result.Skipped) > 0 {
		return failedFor(append(doubtsAbout(result.Skipped), f.known+" has not been changed")...)
	}
	judgement := known.Judge(result)
	added, err := known.Update(f.known, judgement.Outdated)
	if err != nil {
		return failure{err}
	}
	for _, r := range added {
		say("added to %s: %s  # %s (was %s)", f.known, r.Signature, r.Title, r.Previous)
	}
	if len(added) == 0 {
		say("nothing was added to %s", f.known)
	}
	if judgement.Unknown > 0 {
		say("new signatures, which were not added as %s did not accept all their reports: %d", f.known, judgement.Unknown)
	}
	return f.printGroups(result)
}
