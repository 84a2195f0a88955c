package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/report"
)

func newShowCommand() *cobra.Command {
	flags := &outputFlags{}
	revision := &revisionFlags{}
	command := &cobra.Command{
		Use:   "show [flags] REPORT.json...",
		Short: "Print a saved report again, in any format",
		Long: `Print a saved report again. It needs none of the files that the process had.
A file may hold several, as "show --json" and "run --json" write them.
"-" is standard input.

--lib-path and --debuginfod add the names, lines and inlined calls that a
stripped library lacked, by build id, and draw the verdict again.`,
		Example: `  pystackx show crashes/*.json
  pystackx show --lib-path unstripped/ crash.json
  pystackx show --format html report.json > report.html`,
		RunE: func(command *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errors.New("which report? Give a JSON file that pystackx has written")
			}
			options, err := revision.options()
			if err := errors.Join(err, flags.check(command)); err != nil {
				return err
			}
			signal.Ignore(syscall.SIGPIPE)
			reports, err := loadNamed(names)
			if err != nil {
				return failure{err}
			}
			reviseAll(command.Context(), reports, options)
			flags.maskSaved(reports...)
			return flags.print(reports...)
		},
	}
	flags.register(command)
	revision.registerSearch(command)
	revision.project.register(command)
	return command
}

func loadNamed(names []string) (reports []*report.Report, err error) {
	for _, name := range names {
		var contents archive.Contents
		err := withInput(name, func(input *os.File) (err error) {
			contents, err = archive.Load(input)
			return err
		})
		if err != nil {
			return nil, err
		}
		if contents.OtherLines > 0 {
			say("skipped lines of %s that are no report: %d", name, contents.OtherLines)
		}
		reports = append(reports, contents.Reports...)
	}
	return reports, nil
}
