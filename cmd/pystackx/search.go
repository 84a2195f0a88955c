package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/report"
)

// searchFlags choose processes by what they are, and not by their ids.
type searchFlags struct {
	match string
	all   bool
}

func (f *searchFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.match, "match", "", "the Python processes whose command matches `REGEX`")
	command.Flags().BoolVar(&f.all, "all", false, "all the Python processes that can be read")
}

func (f *searchFlags) given(command *cobra.Command) bool {
	return f.all || command.Flags().Changed("match")
}

func matcher(pattern string) (func(pid int) bool, error) {
	matches, err := inspect.Matcher(pattern)
	if err != nil {
		return nil, fmt.Errorf("--match: %w", err)
	}
	return matches, nil
}

func (f *dumpFlags) runSearch(command *cobra.Command, args []string) error {
	wanted, err := matcher(f.search.match)
	bothSearches := f.search.all && command.Flags().Changed("match")
	switch {
	case err != nil:
		return err
	case len(args) > 0 || bothSearches:
		return errors.New("give process ids, --match or --all, but only one of these")
	case command.Flags().Changed("stack-base"):
		return errors.New("--stack-base takes one process")
	}
	options, err := f.options()
	if err != nil {
		return err
	}
	signal.Ignore(syscall.SIGTSTP, syscall.SIGPIPE)
	r, err := inspect.Found(command.Context(), wanted, dumper(command.Context(), options))
	if err != nil {
		return failure{err}
	}
	if len(r.Processes) == 0 {
		reasons := append([]string{"no such Python process was found"}, r.Warnings...)
		return failedFor(strings.Join(reasons, "; "))
	}
	return f.print(r)
}

func dumper(ctx context.Context, options pystackx.Options) func(pids []int) (*report.Report, error) {
	return func(pids []int) (*report.Report, error) { return pystackx.DumpAll(ctx, pids, options) }
}

func newPSCommand() *cobra.Command {
	flags := &outputFlags{}
	match := ""
	command := &cobra.Command{
		Use:   "ps [flags]",
		Short: "List the Python processes, containers' too",
		Long: `List the processes that have a Python interpreter in them, whatever they are
called, and where each one's main thread is. Nothing is stopped.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			wanted, err := matcher(match)
			if err := errors.Join(err, flags.check(command)); err != nil {
				return err
			}
			signal.Ignore(syscall.SIGPIPE)
			r := inspect.List(command.Context(), wanted, flags.newMasker())
			if flags.format == "json" {
				return flags.print(r)
			}
			return failedToWrite("the list", render.List(os.Stdout, r, textOptionsFor(os.Stdout)))
		},
	}
	flags.registerFormats(command, "text", "json")
	command.Flags().StringVar(&match, "match", "", "only those whose command matches `REGEX`")
	return command
}
