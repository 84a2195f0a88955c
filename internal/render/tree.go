package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// tree lists the processes, then each distinct stack once, however many of them have it.
func (t *textWriter) tree(processes []*report.Process) {
	t.family(processes)
	var threads []*report.Thread
	var tasks []*report.Task
	processOf := map[int]int{}
	for _, p := range processes {
		for _, thread := range p.Threads {
			threads, processOf[thread.TID] = append(threads, thread), p.PID
		}
		tasks = append(tasks, p.Tasks...)
	}
	t.brief = true
	for _, g := range groupAcross(threads) {
		var pids []int
		for _, thread := range g {
			pids = append(pids, processOf[thread.TID])
		}
		slices.Sort(pids)
		where := fmt.Sprint(" in process ", pids[0])
		if pids = slices.Compact(pids); len(pids) > 1 {
			where = " in processes " + asRanges(pids)
		}
		t.line()
		t.group(g, g.title()+where, nil)
	}
	if slices.ContainsFunc(processes, func(p *report.Process) bool { return p.Tasks != nil }) {
		t.tasks(append([]*report.Task{}, tasks...))
	}
}

// groupAcross also joins the queues that differ in their owner, as each process has its own.
func groupAcross(threads []*report.Thread) []group {
	withoutOwner := func(t *report.Thread, frames []report.Frame) look {
		l := lookOf(t, frames)
		l.owner = 0
		return l
	}
	return join(groupThreads(threads, false), storyOf, withoutOwner)
}

// family gives one line to siblings that are alike and have no children.
func (t *textWriter) family(processes []*report.Process) {
	const deepestIndent = 10
	type kin struct {
		parent, self     int // self is set for one with children
		command, version string
	}
	depth, isParent := map[int]int{}, map[int]bool{}
	for _, p := range processes {
		depth[p.PID], isParent[p.ParentPID] = depth[p.ParentPID]+1, true
	}
	var order []kin
	alike := map[kin][]*report.Process{}
	for _, p := range processes {
		key := kin{parent: p.ParentPID, command: strings.Join(p.Command, "\x00"), version: p.PythonVersion}
		if isParent[p.PID] {
			key.self = p.PID
		}
		if alike[key] = append(alike[key], p); len(alike[key]) == 1 {
			order = append(order, key)
		}
	}
	for _, key := range order {
		t.siblings(alike[key], 2*min(depth[alike[key][0].PID]-1, deepestIndent))
	}
	told := map[string]bool{}
	for _, p := range processes {
		for _, warning := range p.Warnings {
			if !told[warning] {
				t.warnings([]string{fmt.Sprintf("process %d: %s", p.PID, warning)})
			}
			told[warning] = true
		}
	}
}

func (t *textWriter) siblings(alike []*report.Process, indent int) {
	var pids []int
	threads := 0
	for _, p := range alike {
		pids, threads = append(pids, p.PID), threads+len(p.Threads)
	}
	title := fmt.Sprint("Process ", pids[0])
	if len(pids) > 1 {
		title = counted(len(pids), "process") + " " + asRanges(pids)
	}
	facts := joinPresent("  ", counted(threads, "thread"), interpreterOf(alike[0]))
	command := t.command(alike[0], t.columns-indent-width(title)-len(facts)-4)
	t.flow("  ", indent+2, strings.Repeat(" ", indent)+t.paint(headingStyle, title), command, t.paint(faintStyle, facts))
}
