package render

import (
	"cmp"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// A taskGroup is tasks that are suspended in the same place. Its texts are escaped.
type taskGroup struct {
	title, awaits, awaitedBy string
	stack                    *report.Thread
}

// groupTasks dresses each task as a thread, whose id is its index and whose state is its kind.
func groupTasks(tasks []*report.Task, separately bool) (groups []taskGroup) {
	threads := make([]*report.Thread, len(tasks))
	byID, waiters := map[report.Addr]*report.Task{}, map[report.Addr][]report.Addr{}
	for i, task := range tasks {
		threads[i], byID[task.ID] = &report.Thread{TID: i, Name: task.Name, State: report.ThreadState(task.Kind), Unsure: task.Unsure, Frames: task.Frames}, task
		for _, awaited := range task.Awaits {
			waiters[awaited] = append(waiters[awaited], task.ID)
		}
	}
	for _, g := range groupThreads(threads, separately) {
		var awaits, awaitedBy []report.Addr
		for _, member := range g {
			task := tasks[member.TID]
			awaits, awaitedBy = append(awaits, task.Awaits...), append(awaitedBy, waiters[task.ID]...)
		}
		noun := Escape(string(cmp.Or(map[report.ThreadState]report.ThreadState{report.ThreadState(report.Asyncio): "task"}[g[0].State], g[0].State, "task")))
		title := counted(len(g), noun)
		if len(g) == 1 {
			title = strings.Replace(strings.Replace(noun, "task", "Task", 1), "greenlet", "Greenlet", 1)
		}
		groups = append(groups, taskGroup{joinPresent(" ", title, g.names()), nameTasks("awaiting ", awaits, byID), nameTasks("awaited by ", awaitedBy, byID), g[0]})
	}
	return groups
}

// nameTasks passes over those that are not suspended.
func nameTasks(lead string, ids []report.Addr, byID map[report.Addr]*report.Task) string {
	const mostNamed = 3
	var names []string
	seen := map[report.Addr]bool{}
	for _, id := range ids {
		if task := byID[id]; task != nil && !seen[id] {
			seen[id], names = true, append(names, quoted(cmp.Or(task.Name, id.String())))
		}
	}
	switch {
	case len(names) == 0:
		return ""
	case len(names) > mostNamed:
		return lead + strings.Join(names[:mostNamed-1], ", ") + " and " + withCommas(len(names)-mostNamed+1) + " more"
	}
	return lead + strings.Join(names, ", ")
}

func (t *textWriter) tasks(tasks []*report.Task) {
	if tasks != nil && len(tasks) == 0 {
		t.line("\nNo task or greenlet is suspended.")
	}
	t.suspended = true
	for _, g := range groupTasks(tasks, t.AllFrames) {
		t.line()
		t.row(2, t.paint(headingStyle, g.title), g.awaits, t.paint(faintStyle, g.awaitedBy))
		t.stack(g.stack)
	}
	t.suspended = false
}
