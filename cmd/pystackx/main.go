// Pystackx prints the Python and C stacks of a process, interleaved, with the
// address of the C frame that runs each Python frame.
//
// This package has only flags, messages and exit statuses, with one file for each command. The work is done under
// internal/flow. Begin with root.go.
package main

import (
	"errors"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/sys/confined"
)

func main() {
	confined.UseHelperProcesses()
	os.Exit(execute())
}

func execute() (status int) {
	defer func() {
		if problem := recover(); problem != nil {
			say("internal error, which is a bug in pystackx: %v", problem)
			status = exitFailure
		}
	}()
	// Most runs end before the heap is worth collecting, and a collection could prolong a stop.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(1 << 30)

	command, err := chooseRoot().ExecuteC()
	readerHasSeenEnough := errors.Is(err, syscall.EPIPE)
	if err == nil || readerHasSeenEnough {
		return 0
	}
	if chosen, ok := errors.AsType[exitStatus](err); ok {
		return int(chosen)
	}
	if problem, ok := errors.AsType[failure](err); ok {
		for _, cause := range problem.causes() {
			say("%v", cause)
		}
		return exitFailure
	}
	say("%v; see '%s --help'", err, command.CommandPath())
	return exitWrongCall
}

func chooseRoot() *cobra.Command {
	if len(os.Args) > 0 && path.Base(os.Args[0]) == pySpyName {
		return newPySpyCommand()
	}
	root := newRootCommand()
	// Building the other commands takes several times as long as building the root, and a dump is short.
	if slices.ContainsFunc(os.Args[min(1, len(os.Args)):], mayNeedCommands) {
		addCommands(root)
	}
	return root
}

// mayNeedCommands is false of an argument that can neither name a command nor ask for the list of commands.
func mayNeedCommands(arg string) bool {
	isPlainFlag := strings.HasPrefix(arg, "--") && !strings.HasPrefix(arg, "--help")
	return !isPlainFlag && !isNumber(arg)
}
