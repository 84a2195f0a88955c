package view

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/report"
)

// A SharedStack is threads of any processes that are doing the same thing in the same place.
type SharedStack struct {
	Group
	// Where follows the group's title: " in processes 7–9".
	Where string
}

// GroupAcross groups the threads of several processes.
func GroupAcross(processes []*report.Process) (stacks []SharedStack) {
	var threads []*report.Thread
	pidOf := map[*report.Thread]int{}
	processOf := map[*report.Thread]*report.Process{}
	manyHosts := len(Hosts(processes)) > 1
	for _, p := range processes {
		for _, t := range p.Threads {
			threads = append(threads, t)
			pidOf[t] = p.PID
			processOf[t] = p
		}
	}
	byStack := make([]Group, len(threads))
	for i, t := range threads {
		byStack[i] = Group{t}
	}
	byStack = merge(merge(byStack, func(t *report.Thread) []report.Frame { return t.Frames }, outlineOf), visibleFrames,
		outlineOf)
	for _, g := range splitAcross(byStack, processOf) {
		where := inProcesses(g, pidOf)
		var theirs []*report.Process
		for _, t := range g {
			theirs = append(theirs, processOf[t])
		}
		if !slices.ContainsFunc(theirs, func(p *report.Process) bool { return p.Rank == nil }) {
			where += " (" + g.whose(pidOf, processOf) + ")"
		}
		if hosts := Hosts(theirs); manyHosts && len(hosts) == 1 {
			where += " on " + hosts[0]
		} else if manyHosts {
			where += " on " + Counted(len(hosts), "host")
		}
		stacks = append(stacks, SharedStack{g, where})
	}
	return stacks
}

// splitAcross is splitByObject for processes that each have their own locks. It joins the first of each, and so on.
func splitAcross(groups []Group, processOf map[*report.Thread]*report.Process) (split []Group) {
	for _, g := range groups {
		ordinals := map[*report.Process]map[object]int{}
		split = append(split, splitByObject([]Group{g}, func(t *report.Thread) object {
			key := objectOf(t)
			p := processOf[t]
			if t.Wait != nil && (t.Wait.Peer != nil || t.Wait.Kind == report.OnFileLock) {
				return key
			}
			if ordinals[p] == nil {
				ordinals[p] = map[object]int{}
			}
			if _, seen := ordinals[p][key]; !seen {
				ordinals[p][key] = len(ordinals[p])
			}
			return object{address: report.Addr(ordinals[p][key])}
		})...)
	}
	return split
}

func pidsOf(g Group, pidOf map[*report.Thread]int) (pids []int) {
	for _, t := range g {
		pids = append(pids, pidOf[t])
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

func inProcesses(g Group, pidOf map[*report.Thread]int) string {
	pids := pidsOf(g, pidOf)
	if len(pids) > 1 {
		return " in processes " + Ranges(pids)
	}
	return fmt.Sprint(" in process ", pids[0])
}

// Siblings are processes that run the same command under one parent, and have no children. Any other is alone.
type Siblings struct {
	Processes []*report.Process
	// Depth is 0 for a process whose parent is not in the report.
	Depth int
}

// Family takes processes of which each comes after its parent.
func Family(processes []*report.Process) (family []Siblings) {
	type id struct {
		host string
		pid  int
	}
	type kin struct {
		parent           id
		self             int // set for one with children
		command, version string
	}
	depth := map[id]int{}
	isParent := map[id]bool{}
	for _, p := range processes {
		parent := id{p.Host, p.ParentPID}
		depth[id{p.Host, p.PID}] = depth[parent] + 1
		isParent[parent] = true
	}
	index := map[kin]int{}
	for _, p := range processes {
		self := id{p.Host, p.PID}
		key := kin{parent: id{p.Host, p.ParentPID}, command: strings.Join(p.Command, "\x00"), version: p.PythonVersion + p.Name}
		if isParent[self] {
			key.self = p.PID
		}
		if _, seen := index[key]; !seen {
			index[key] = len(family)
			family = append(family, Siblings{Depth: depth[self] - 1})
		}
		family[index[key]].Processes = append(family[index[key]].Processes, p)
	}
	return family
}

// Title is such as "Process 7" or "3 processes 7–9".
func (s Siblings) Title() string {
	var pids []int
	for _, p := range s.Processes {
		pids = append(pids, p.PID)
	}
	if len(pids) > 1 {
		return Counted(len(pids), "process") + " " + Ranges(pids)
	}
	return Join(" ", fmt.Sprint("Process ", pids[0]), rankOf(s.Processes[0]), Escape(s.Processes[0].Name))
}

func rankOf(p *report.Process) string {
	if p.Rank == nil {
		return ""
	}
	return fmt.Sprintf("(rank %d)", *p.Rank)
}

// Title is for one process.
func Title(p *report.Process) string { return Siblings{Processes: []*report.Process{p}}.Title() }

// Hosts returns those of some processes.
func Hosts(processes []*report.Process) (hosts []string) {
	for _, p := range processes {
		hosts = append(hosts, Escape(p.Host))
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Facts gives their threads and their interpreter.
func (s Siblings) Facts() string {
	threads := 0
	for _, p := range s.Processes {
		threads += len(p.Threads)
	}
	return Join("  ", Counted(threads, "thread"), Interpreter(s.Processes[0]))
}

// Command is a process's whole command line.
func Command(p *report.Process) string { return Escape(strings.Join(wordsOf(p), " ")) }

// ShortCommand drops directories, the program's first, before it cuts anything.
func ShortCommand(p *report.Process, room int) string {
	const mostShown = 40
	words := wordsOf(p)
	words = slices.Clone(words[:min(len(words), mostShown)])
	joined := func() string { return Escape(strings.Join(words, " ")) }
	for i, word := range words {
		if strings.HasPrefix(word, "/") && !strings.Contains(word, " ") && (i == 0 || lipgloss.Width(joined()) > room) {
			words[i] = path.Base(word)
		}
	}
	return Clip(joined(), max(room, mostShown))
}

func wordsOf(p *report.Process) []string {
	if len(p.Command) == 0 {
		return []string{p.Executable}
	}
	return p.Command
}
