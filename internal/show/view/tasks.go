package view

import (
	"strings"

	"github.com/pystackx/pystackx/internal/party"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// A TaskGroup is tasks that are suspended in the same place.
type TaskGroup struct {
	Group Group
	// Waits is the lock or the socket that they wait for. Awaits and AwaitedBy name other tasks.
	Title, Waits, Awaits, AwaitedBy string
}

// GroupTasks groups the tasks of some processes. If there are several processes, each title says which it is in.
func GroupTasks(processes []*report.Process, separately bool) []TaskGroup {
	tasks := party.Tasks(processes...)
	var groups []Group
	if separately {
		groups = eachAlone(tasks)
	} else {
		groups = splitByObject(groupByStack(tasks), mostTaskStacksApart)
	}
	awaited, awaiting := linksBetween(groups, tasks)
	described := make([]TaskGroup, len(groups))
	for i, g := range groups {
		described[i] = TaskGroup{
			Group:     g,
			Title:     g.Title(),
			Waits:     g.taskWait(),
			Awaits:    awaited[i].describe("awaiting "),
			AwaitedBy: awaiting[i].describe("awaited by "),
		}
		if len(processes) > 1 {
			described[i].Title += g.inProcesses()
		}
	}
	return described
}

// taskWait leaves out a plain future, which is what nearly every task waits for.
func (g Group) taskWait() string {
	wait := g.commonWait()
	if wait == nil || wait.Kind == report.OnFuture && !wait.Queued {
		return ""
	}
	return words.Join("  ", g.States()...)
}

// A taskEntry is a task, and what [linksBetween] knows of it.
type taskEntry struct {
	task  *report.Task
	group int32
	// lastAwaitedBy is 1 more than the index of the last group that was seen to await the task.
	lastAwaitedBy int32
}

// linksBetween returns for each group the tasks that its members await, and the tasks that await its members.
// A task that is not suspended is in no group, and is passed over.
func linksBetween(groups []Group, tasks []party.Party) (awaited, awaiting []taskList) {
	entries := make([]taskEntry, 0, len(tasks))
	indexOf := make(map[party.Key]int32, len(tasks))
	for group, g := range groups {
		for _, p := range g {
			indexOf[p.Key()] = int32(len(entries))
			entries = append(entries, taskEntry{task: p.Task, group: int32(group)})
		}
	}
	awaited = make([]taskList, len(groups))
	awaiting = make([]taskList, len(groups))
	for group, g := range groups {
		mark := int32(group) + 1
		for _, waiter := range g {
			for _, id := range waiter.Task.Awaits {
				index, isSuspended := indexOf[party.Key{Process: waiter.Process, Task: id}]
				if !isSuspended {
					continue
				}
				target := &entries[index]
				awaiting[target.group].add(waiter.Task)
				if target.lastAwaitedBy != mark {
					target.lastAwaitedBy = mark
					awaited[group].add(target.task)
				}
			}
		}
	}
	return awaited, awaiting
}

const mostTasksNamed = 3

// A taskList counts tasks, and keeps the first few.
type taskList struct {
	first []*report.Task
	last  *report.Task
	count int
}

// add ignores a task that is added twice in a row.
func (l *taskList) add(task *report.Task) {
	if task == l.last {
		return
	}
	l.last = task
	l.count++
	if len(l.first) < mostTasksNamed {
		l.first = append(l.first, task)
	}
}

func (l *taskList) describe(lead string) string {
	if l.count == 0 {
		return ""
	}
	var names []string
	for _, task := range l.first {
		names = append(names, nameOfTask(task))
	}
	if l.count <= mostTasksNamed {
		return lead + strings.Join(names, ", ")
	}
	names = names[:mostTasksNamed-1]
	return lead + strings.Join(names, ", ") + " and " + words.Commas(l.count-len(names)) + " more"
}

// nameOfTask gives the id of a task that has no name, so that a mention of the task can be followed to its stack.
func nameOfTask(task *report.Task) string {
	if task.Name == "" {
		return task.ID.String()
	}
	return words.Quote(task.Name)
}
