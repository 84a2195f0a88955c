package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// A TaskGroup is tasks that are suspended in the same place.
type TaskGroup struct {
	Title, Waits, Awaits, AwaitedBy string
	// Stack is the first of them, in the shape of a thread.
	Stack *report.Thread
}

// A taskID has the process, since forked workers have their tasks at the same addresses.
type taskID struct {
	process *report.Process
	addr    report.Addr
}

// GroupTasks groups the tasks of some processes. If there are several, each title says which it is in.
func GroupTasks(processes []*report.Process, separately bool) (groups []TaskGroup) {
	// Each task is grouped as a thread whose id is its index, and whose state is its kind.
	var threads []*report.Thread
	var ids []taskID
	byID := map[taskID]*report.Task{}
	waiters := map[taskID][]taskID{}
	pidOf := map[*report.Thread]int{}
	targetsOf := func(id taskID, task *report.Task) (awaited []taskID) {
		for _, addr := range task.Awaits {
			awaited = append(awaited, taskID{id.process, addr})
		}
		return awaited
	}
	var awaits [][]taskID
	for _, p := range processes {
		for _, task := range p.Tasks {
			id := taskID{p, task.ID}
			thread := &report.Thread{
				TID: len(threads), Name: task.Name, State: report.ThreadState(task.Kind), Unsure: task.Unsure, Frames: task.Frames,
				Wait: task.Wait,
			}
			threads = append(threads, thread)
			ids = append(ids, id)
			awaits = append(awaits, targetsOf(id, task))
			byID[id] = task
			pidOf[thread] = p.PID
			for _, awaited := range awaits[thread.TID] {
				waiters[awaited] = append(waiters[awaited], id)
			}
		}
	}
	for _, g := range groupThreads(threads, separately) {
		var awaited, waiting []taskID
		for _, member := range g {
			awaited = append(awaited, awaits[member.TID]...)
			waiting = append(waiting, waiters[ids[member.TID]]...)
		}
		title := Join(" ", countTasks(len(g), report.TaskKind(g[0].State)), g.names())
		if len(processes) > 1 {
			title += inProcesses(g, pidOf)
		}
		groups = append(groups, TaskGroup{
			title, g.taskWait(), nameTasks("awaiting ", awaited, byID), nameTasks("awaited by ", waiting, byID), g[0],
		})
	}
	return groups
}

// isTask is true of one that has the shape of a thread.
func isTask(t *report.Thread) bool {
	return slices.Contains([]report.TaskKind{report.Asyncio, report.Trio, report.Greenlet}, report.TaskKind(t.State))
}

func (g Group) taskWait() string {
	if wait := g.commonWait(); wait != nil && (wait.Kind != report.OnFuture || wait.Queued) {
		return Join("  ", g.States(nil)...)
	}
	return ""
}

func countTasks(count int, kind report.TaskKind) string {
	noun := Escape(string(kind))
	alone := Escape(string(kind))
	switch kind {
	case report.Asyncio, report.Trio, "":
		noun = "task"
		alone = "Task"
	case report.Greenlet:
		alone = "Greenlet"
	}
	if count == 1 {
		return alone
	}
	return Counted(count, noun)
}

// nameTasks passes over those that are not suspended.
func nameTasks(lead string, ids []taskID, byID map[taskID]*report.Task) string {
	const mostNamed = 3
	var names []string
	seen := map[taskID]bool{}
	for _, id := range ids {
		if task := byID[id]; task != nil && !seen[id] {
			seen[id] = true
			names = append(names, quoted(cmp.Or(task.Name, id.addr.String())))
		}
	}
	switch {
	case len(names) == 0:
		return ""
	case len(names) > mostNamed:
		return lead + strings.Join(names[:mostNamed-1], ", ") + " and " + Commas(len(names)-mostNamed+1) + " more"
	}
	return lead + strings.Join(names, ", ")
}
