package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

// This file serves the command when it is called as py-spy. py-spy fails unless it can read an interpreter, and its
// callers show its standard error only after a failure. So under that name, C frames alone are no result.

// RequirePythonThread says why a report has no Python thread. It returns nil if the report has such a thread.
func RequirePythonThread(r *report.Report) error {
	var reasons []error
	for _, warning := range r.Warnings {
		reasons = append(reasons, errors.New(warning))
	}
	for _, p := range r.Processes {
		for _, t := range p.Threads {
			if t.Ident != 0 {
				return nil
			}
		}
		for _, warning := range p.Warnings {
			reasons = append(reasons, fmt.Errorf("process %d: %s", p.PID, warning))
		}
	}
	first := r.Processes[0]
	headline := fmt.Errorf("cannot read the threads of Python %s in process %d", first.PythonVersion, first.PID)
	if first.PythonVersion == "" {
		headline = noInterpreter(first.PID)
	}
	return errors.Join(append([]error{headline}, reasons...)...)
}

// RequireInterpreter says why no interpreter can be read in a process, nor with tree in any of its descendants.
// It returns nil if an interpreter can be read. It stops no thread.
func RequireInterpreter(pid int, tree bool) error {
	const mostProcesses = 4096
	pids := []int{pid}
	if tree {
		pids, _ = procfs.Family(pids, mostProcesses)
	}
	var firstProblem error
	for _, each := range pids {
		var err error
		panicked := work.Guard(func() { err = findInterpreter(each) })
		err = cmp.Or(panicked, err)
		if err == nil {
			return nil
		}
		if firstProblem == nil && !errors.Is(err, cpython.ErrNotPython) {
			firstProblem = err
		}
	}
	return cmp.Or(firstProblem, noInterpreter(pid))
}

func findInterpreter(pid int) error {
	target, err := live.Open(pid)
	if err != nil {
		return err
	}
	defer target.Close()
	space, err := native.NewSpace(target)
	if err != nil {
		space.Close()
		return err
	}
	defer space.Close()
	_, err = cpython.Find(space, target.Process().Executable)
	if err == nil {
		return nil
	}
	var modules []string
	for _, module := range space.Modules() {
		modules = append(modules, module.Path)
	}
	if other := known.OtherPython(modules, target.Process().Command); other != "" {
		return fmt.Errorf("process %d runs %s, and pystackx reads only CPython", pid, other)
	}
	return fmt.Errorf("process %d: %w", pid, err)
}

func noInterpreter(pid int) error {
	return fmt.Errorf("no Python interpreter was found in process %d", pid)
}

// FileExists tests for a file in our own file system. The test has a deadline, as a target may name a mount that does
// not answer.
func FileExists(file string) bool {
	self, err := live.Open(os.Getpid())
	if err != nil {
		return false
	}
	defer self.Close()
	opened := self.OpenSources([]string{file})[0]
	return opened != nil && opened.Close() == nil
}
