package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/sys/procfs"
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

// matcher leaves out a launcher whose command has the pattern only because it is running this search.
func matcher(pattern string) (func(pid int) bool, error) {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("--match: %w", err)
	}
	ancestors := map[int]bool{}
	for pid := os.Getppid(); pid > 0 && !ancestors[pid]; pid = procfs.StatusOf(pid).Parent {
		ancestors[pid] = true
	}
	return func(pid int) bool {
		line := strings.Join(procfs.Process(pid).CommandLine(), " ")
		return pattern == "" || expression.MatchString(line) && (!ancestors[pid] || !strings.Contains(line, "--match"))
	}, nil
}

// dumpFound gives a report with no processes if none is found.
func dumpFound(ctx context.Context, wanted func(pid int) bool, options pystackx.Options) (*report.Report, error) {
	found := inspect.List(ctx, wanted, nil)
	r := report.New()
	var pids []int
	for _, p := range found.Processes {
		pids = append(pids, p.PID)
	}
	if len(pids) > 0 {
		var err error
		if r, err = pystackx.DumpAll(ctx, pids, options); err != nil {
			return nil, err
		}
	}
	r.Merged, r.Warnings = true, append(r.Warnings, found.Warnings...)
	return r, nil
}

func (f *dumpFlags) runSearch(command *cobra.Command, args []string) error {
	wanted, err := matcher(f.search.match)
	switch {
	case err != nil:
		return err
	case len(args) > 0 || f.search.all && command.Flags().Changed("match"):
		return errors.New("give process ids, --match or --all, but only one of these")
	case command.Flags().Changed("stack-base"):
		return errors.New("--stack-base takes one process")
	}
	signal.Ignore(syscall.SIGTSTP, syscall.SIGPIPE)
	r, err := dumpFound(command.Context(), wanted, f.options())
	if err != nil {
		return failure{err}
	}
	if len(r.Processes) == 0 {
		return failure{errors.New(strings.Join(append([]string{"no such Python process was found"}, r.Warnings...), "; "))}
	}
	return f.print(r)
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
			if err := render.List(os.Stdout, r, textOptionsFor(os.Stdout)); err != nil {
				return failure{fmt.Errorf("cannot write the list: %w", err)}
			}
			return nil
		},
	}
	flags.registerFormats(command, "text", "json")
	command.Flags().StringVar(&match, "match", "", "only those whose command matches `REGEX`")
	return command
}
