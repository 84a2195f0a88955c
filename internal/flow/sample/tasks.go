package sample

import (
	"slices"
	"time"

	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
)

// tasks has the last reading of the suspended tasks. If there are too many tasks to read at each tick, one reading
// stands for several ticks.
type tasks struct {
	groups             []taskGroup
	greenlets          []native.Addr
	reading, searching work.Pace
}

// A taskGroup is the tasks that have the same stack.
type taskGroup struct {
	calls []*profile.Call
	stack profile.Stack
	size  int
}

func newTasks() tasks {
	return tasks{reading: work.Pace{Least: time.Millisecond, Ratio: 3}, searching: work.Pace{Least: 10 * time.Millisecond, Ratio: 5}}
}

func (s *Sampler) countTasks() {
	s.tasks.searching.Do(func() { s.tasks.greenlets = s.tracker.Greenlets() })
	s.tasks.reading.Do(s.readTasks)
	for i := range s.tasks.groups {
		g := &s.tasks.groups[i]
		if g.stack == (profile.Stack{}) {
			g.stack = s.into.Extend(s.processRoot(), g.calls...)
		}
		s.into.CountMany(g.stack, g.size)
	}
}

func (s *Sampler) readTasks() {
	s.tasks.groups = s.tasks.groups[:0]
	indexes := map[profile.Stack]int{}
	var calls []*profile.Call
	for _, task := range s.tracker.SuspendedTasks(s.tasks.greenlets) {
		if task.Unsure != "" {
			s.into.Lost++
			continue
		}
		calls = append(calls[:0], s.into.Suspended)
		for i := range slices.Backward(task.Frames) {
			calls = append(calls, s.pythonCall(&task.Frames[i]))
		}
		stack := s.into.Extend(s.processRoot(), calls...)
		if _, seen := indexes[stack]; !seen {
			indexes[stack] = len(s.tasks.groups)
			s.tasks.groups = append(s.tasks.groups, taskGroup{calls: slices.Clone(calls), stack: stack})
		}
		s.tasks.groups[indexes[stack]].size++
	}
}
