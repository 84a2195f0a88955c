package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/internal/report"
)

// A group is threads that are doing the same thing in the same place.
type group []*report.Thread

// groupsOf never hides a crashed thread among others.
func groupsOf(p *report.Process, separately bool) []group {
	if p.Crash != nil && len(p.Threads) > 0 && p.Threads[0].TID == p.Crash.TID {
		return append([]group{{p.Threads[0]}}, groupThreads(p.Threads[1:], separately)...)
	}
	return groupThreads(p.Threads, separately)
}

// groupThreads keeps the order of first appearance, but for the GIL's holder, which follows the first thread.
func groupThreads(threads []*report.Thread, separately bool) []group {
	groups := make([]group, len(threads))
	for i, t := range threads {
		groups[i] = group{t}
	}
	if !separately {
		// Threads may differ only in plumbing, as when one ran a call before it was
		// specialised. Finding the plumbing is slow, so the identical ones are joined first.
		groups = join(groups, func(t *report.Thread) []report.Frame { return t.Frames })
		groups = join(groups, storyOf)
	}
	if holder := slices.IndexFunc(groups, func(g group) bool { return g[0].GIL == report.Holding }); holder > 1 {
		moved := groups[holder]
		groups = slices.Insert(slices.Delete(groups, holder, holder+1), 1, moved)
	}
	return groups
}

func join(groups []group, framesOf func(*report.Thread) []report.Frame) []group {
	var joined []group
	var stacks [][]report.Frame
	byLook := map[look][]int{}
	for _, g := range groups {
		frames := framesOf(g[0])
		key := lookOf(g[0], frames)
		if at := slices.IndexFunc(byLook[key], func(i int) bool { return sameStack(stacks[i], frames) }); at >= 0 {
			joined[byLook[key][at]] = append(joined[byLook[key][at]], g...)
			continue
		}
		byLook[key] = append(byLook[key], len(joined))
		joined, stacks = append(joined, g), append(stacks, frames)
	}
	for _, g := range joined {
		slices.SortFunc(g[1:], func(a, b *report.Thread) int { return a.TID - b.TID })
	}
	return joined
}

func storyOf(t *report.Thread) (frames []report.Frame) {
	for i, shown := range tellsStory(t) {
		if shown || t.Frames[i].Gap {
			frames = append(frames, t.Frames[i])
		}
	}
	return frames
}

// A look is cheap to take, and nearly always tells different threads apart.
type look struct {
	state, syscall, gil, unsure string
	incomplete                  bool
	lines                       int
}

func lookOf(t *report.Thread, frames []report.Frame) look {
	l := look{state: t.State, syscall: t.Syscall, gil: t.GIL, unsure: t.Unsure, incomplete: t.Incomplete}
	for _, f := range frames {
		l.lines = 31*l.lines + f.Line + len(f.Function)
	}
	return l
}

func sameStack(a, b []report.Frame) bool {
	return slices.EqualFunc(a, b, func(f, g report.Frame) bool {
		return f.Gap == g.Gap && (f.Site == g.Site || row{frame: &f}.place() == row{frame: &g}.place())
	})
}

func quoted(name string) string { return `"` + Escape(name) + `"` }

func (g group) title() string {
	first, last := g[0], g[len(g)-1]
	title := "Thread " + strconv.Itoa(first.TID)
	if len(g) > 1 {
		title = withCommas(len(g)) + " threads"
	}
	switch {
	case first.Name == "" || last.Name == "":
		return title
	case first.Name == last.Name:
		return title + " " + quoted(first.Name)
	case len(g) == 2:
		return title + " " + quoted(first.Name) + ", " + quoted(last.Name)
	}
	return title + " " + quoted(first.Name) + " … " + quoted(last.Name)
}

// ids lists the group's threads, with runs as ranges.
func (g group) ids() string {
	const maxRuns = 4
	var runs []string
	for i := 0; i < len(g); i++ {
		if len(runs) == maxRuns {
			return strings.Join(runs, ", ") + ", …"
		}
		start := i
		for i+1 < len(g) && g[i+1].TID == g[i].TID+1 {
			i++
		}
		if i == start {
			runs = append(runs, strconv.Itoa(g[i].TID))
		} else {
			runs = append(runs, fmt.Sprintf("%d–%d", g[start].TID, g[i].TID))
		}
	}
	return strings.Join(runs, ", ")
}

// statesOf says what a thread is doing, followed by anything else of note.
func statesOf(t *report.Thread, crash *report.Crash) []string {
	states := []string{activity(t)}
	if crash != nil && crash.TID == t.TID {
		states[0] = "crashed"
	}
	if t.GIL == report.Holding {
		states = append(states, "holds the GIL")
	}
	if t.Collecting {
		states = append(states, "collecting garbage")
	}
	return states
}

func activity(t *report.Thread) string {
	switch {
	case t.State == "stopped" || t.State == "exited":
		return t.State
	case t.GIL == report.Waiting:
		return "waiting for the GIL"
	case t.State == "uninterruptible":
		return strings.TrimSuffix("waiting uninterruptibly in "+Escape(t.Syscall), " in ")
	}
	switch t.Syscall {
	case "":
		return Escape(t.State)
	case "futex", "futex_waitv":
		return "waiting on a lock"
	case "nanosleep", "clock_nanosleep":
		return "sleeping"
	case "restart_syscall":
		return "waiting"
	}
	return "waiting in " + Escape(t.Syscall)
}
