package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

func (in *inspection) wantsTasks() bool { return in.Tasks && in.python.readable }

// findGreenlets may take seconds, so nothing is held meanwhile.
func (in *inspection) findGreenlets() (greenlets []native.Addr) {
	in.guardTasks(func() (err error) {
		greenlets, err = in.python.runtime.Greenlets(in.space)
		return err
	})
	return greenlets
}

func (in *inspection) readTasks(greenlets []native.Addr) (tasks []cpython.Task) {
	in.guardTasks(func() (err error) {
		tasks, err = in.python.runtime.TasksWith(in.space, greenlets, in.Locals)
		return err
	})
	return tasks
}

// guardTasks does some work if tasks are wanted, and gives a warning for each line of its error.
func (in *inspection) guardTasks(work func() error) {
	if !in.wantsTasks() {
		return
	}
	var err error
	if problem := guard(func() { err = work() }); problem != nil {
		in.warnf("some tasks may be missing: %v", problem)
	}
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			in.warnf("%s", line)
		}
	}
}

func (in *inspection) describeTasks(s sites) []*report.Task {
	if !in.Tasks {
		return nil
	}
	described := []*report.Task{}
	for _, task := range in.tasks {
		t := &report.Task{ID: report.Addr(task.Addr), Kind: report.Asyncio, Name: task.Name, Unsure: task.Unsure}
		if task.Greenlet {
			t.Kind = report.Greenlet
		}
		for _, awaited := range task.Awaits {
			t.Awaits = append(t.Awaits, report.Addr(awaited))
		}
		for i := range slices.Backward(task.Frames) {
			frame := report.Frame{Site: s.python[keyOfPython(&task.Frames[i])]}
			if i < len(task.Locals) {
				frame.Locals = reportedLocals(task.Locals[i])
			}
			t.Frames = append(t.Frames, frame)
		}
		described = append(described, t)
	}
	// Shorter names first puts Task-2 before Task-10.
	slices.SortStableFunc(described, func(a, b *report.Task) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name))
	})
	return described
}
