package inspect

import (
	"cmp"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/report"
)

func (in *inspection) readTasks() (tasks []cpython.Task) {
	if !in.Tasks || !in.python.readable {
		return nil
	}
	var err error
	if problem := guard(func() { tasks, err = in.python.runtime.Tasks(in.space, in.Locals) }); problem != nil || err != nil {
		in.warnf("some tasks may be missing: %v", cmp.Or(problem, err))
	}
	return tasks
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
