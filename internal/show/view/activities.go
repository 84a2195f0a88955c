package view

import (
	"cmp"
	"slices"

	"github.com/pystackx/pystackx/report"
)

// An Activity is a thread, or the tasks that are suspended in one place, as a row of a live view.
type Activity struct {
	// Stack has no TID for tasks.
	Stack                    *report.Thread
	Title, Who, Doing, Where string
	// Waited is in seconds, and 0 if it is not known.
	Waited float64
}

// Activities has the threads first.
func Activities(processes []*report.Process) (activities []Activity) {
	describe := func(t *report.Thread, title, who string) {
		where, _ := whereIs(t)
		activities = append(activities, Activity{t, title, who, Group{t}.doing(), where, Group{t}.longestWait()})
	}
	for _, p := range processes {
		for _, t := range p.Threads {
			describe(t, Join("  ", slices.Insert(Group{t}.States(nil), 0, Group{t}.Title())...), Escape(t.Name))
		}
	}
	for _, g := range GroupTasks(processes, false) {
		stack := *g.Stack
		stack.TID = 0
		stack.State = suspended
		describe(&stack, Join("  ", g.Title, g.Waits, g.Awaits), g.Title)
		last := &activities[len(activities)-1]
		last.Doing = cmp.Or(g.Awaits, last.Doing)
	}
	return activities
}
