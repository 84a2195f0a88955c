// Pystackx prints the Python and C stacks of a process, interleaved, with the
// address of the C frame that runs each Python frame.
package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/show/redact"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/internal/sys/confined"
)

const (
	exitFailure   = 1
	exitWrongCall = 2
)

// A failure is an error in doing what was asked. Any other error is in the asking.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// causes undoes errors.Join, as each cause gets a line.
func (f failure) causes() []error {
	if joined, ok := f.error.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	return []error{f.error}
}

// An exitStatus ends the program with nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	confined.UseHelperProcesses()
	os.Exit(execute())
}

func execute() (status int) {
	defer func() {
		if problem := recover(); problem != nil {
			complain(fmt.Errorf("internal error, which is a bug in pystackx: %v", problem))
			status = exitFailure
		}
	}()
	// Most runs end before the heap is worth collecting, and a collection could prolong a stop.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(1 << 30)

	command, err := chooseRoot().ExecuteC()
	failed, hasFailed := errors.AsType[failure](err)
	chosen, isStatus := errors.AsType[exitStatus](err)
	switch {
	case isStatus:
		return int(chosen)
	case err == nil, errors.Is(err, syscall.EPIPE): // the reader has seen enough
		return 0
	case hasFailed:
		for _, cause := range failed.causes() {
			complain(cause)
		}
		return exitFailure
	}
	complain(fmt.Errorf("%w; see '%s --help'", err, command.CommandPath()))
	return exitWrongCall
}

func chooseRoot() *cobra.Command {
	if len(os.Args) > 0 && path.Base(os.Args[0]) == pySpyName {
		return newPySpyCommand()
	}
	root := newRootCommand()
	unshadow(root, os.Args[min(1, len(os.Args)):])
	return root
}

// complain always masks, as an error may repeat an argument before any flag has been understood.
func complain(err error) {
	text := learnOwnSecrets(redact.New()).Text(err.Error())
	fmt.Fprintln(os.Stderr, "pystackx:", view.Escape(text))
}
