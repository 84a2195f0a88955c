package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/report"
)

// newCallerCommand is how the Python package has its own thread inspected. A package
// may meet a newer binary on PATH, so the arguments must keep their meaning.
func newCallerCommand() *cobra.Command {
	var caller inspect.Caller
	var names bool
	command := &cobra.Command{
		Use:    "caller",
		Short:  "Inspect a thread of the parent, once standard input has a byte",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// The parent needs our id before it can let us in.
			if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
				return failure{fmt.Errorf("no start byte on standard input: %w", err)}
			}
			detail := symbolize.AddressesOnly
			if names {
				detail = symbolize.Usual
			}
			process, err := inspect.CallingThread(command.Context(), os.Getppid(), caller, detail)
			if err != nil {
				return failure{err}
			}
			output := outputFlags{format: "json"}
			return output.print(report.New(process))
		},
	}
	set := command.Flags()
	set.IntVar(&caller.TID, "tid", 0, "the thread's id")
	set.Uint64Var(&caller.Ident, "ident", 0, "its pthread_t")
	set.Uint64Var(&caller.State, "state", 0, "its PyThreadState, if known")
	set.BoolVar(&names, "names", false, "name the C frames and read source lines")
	return command
}
