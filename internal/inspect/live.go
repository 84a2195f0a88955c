package inspect

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

const noPython = "no Python interpreter was found in this process, so it has only C frames"

// Live inspects a running process. With together set, all its threads are held still at once.
func Live(pid int, options Options, together bool) (*report.Process, error) {
	target, err := live.Open(pid)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	if together {
		options.HoldAll = target.HoldAll
	}
	process, err := Process(target, options)
	if err != nil {
		return nil, err
	}
	if name, tracer, traced := target.Tracer(); traced {
		process.Warnings = append(process.Warnings, fmt.Sprintf("the process is traced by %s (pid %d), so it was read without stopping any thread", name, tracer))
	}
	if process.PythonVersion == "" && options.Detail != AddressesOnly && !options.inTree {
		process.Warnings = append(process.Warnings, noPythonNote(pid))
	}
	return process, nil
}

// A Caller is a thread that has asked to be inspected, as it describes itself.
type Caller struct {
	TID          int
	Ident, State uint64
}

// CallingThread inspects one thread, in a time that does not depend on how many others there are.
func CallingThread(pid int, caller Caller, detail Detail) (*report.Process, error) {
	target, err := live.Open(pid)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	target.Focus(caller.TID, native.Addr(caller.Ident))
	return Process(target, Options{Detail: detail, LeaveMapped: true, onlyState: native.Addr(caller.State)})
}

// noPythonNote helps those who gave the id of a shell or another launcher.
func noPythonNote(pid int) string {
	const maxExamined, maxNamed = 256, 8
	var found []string
	queue := live.Children(pid)
	for i := 0; i < min(len(queue), maxExamined) && len(found) < maxNamed; i++ {
		if name, isPython := runsPython(queue[i]); isPython {
			found = append(found, fmt.Sprintf("%d (%s)", queue[i], name))
		}
		queue = append(queue, live.Children(queue[i])...)
	}
	note := noPython
	if len(found) > 0 {
		note += "; its children that run Python: " + strings.Join(found, ", ")
	}
	return note
}

func runsPython(pid int) (name string, found bool) {
	target, err := live.Open(pid)
	if err != nil {
		return "", false
	}
	defer target.Close()
	_ = guard(func() {
		space, err := native.NewSpace(target)
		if err != nil {
			return
		}
		defer space.Close()
		_, err = cpython.Find(space, target.Process().Executable)
		found = !errors.Is(err, cpython.ErrNotPython)
	})
	return path.Base(target.Process().Executable), found
}
