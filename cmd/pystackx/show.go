package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/archive"
	"github.com/pystackx/pystackx/internal/report"
)

func newShowCommand() *cobra.Command {
	flags := &outputFlags{}
	command := &cobra.Command{
		Use:   "show [flags] REPORT.json...",
		Short: "Print a saved report again, in any format",
		Long:  "Print a saved report again. It needs none of the files that the process had.\n\"-\" is standard input.",
		Example: `  pystackx show crashes/*.json
  pystackx show --format html report.json > report.html`,
		RunE: func(command *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errors.New("which report? Give a JSON file that pystackx has written")
			}
			if err := flags.check(command); err != nil {
				return err
			}
			signal.Ignore(syscall.SIGPIPE)
			reports := make([]*report.Report, len(names))
			for i, name := range names {
				err := withInput(name, func(input *os.File) (err error) {
					reports[i], err = archive.Load(input)
					return err
				})
				if err != nil {
					return failure{err}
				}
			}
			return flags.print(reports...)
		},
	}
	flags.register(command)
	return command
}
