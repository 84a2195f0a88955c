package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/report"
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
		groups = join(groups, func(t *report.Thread) []report.Frame { return t.Frames }, lookOf)
		groups = join(groups, storyOf, lookOf)
	}
	if holder := slices.IndexFunc(groups, func(g group) bool { return g[0].GIL == report.Holding }); holder > 1 {
		moved := groups[holder]
		groups = slices.Insert(slices.Delete(groups, holder, holder+1), 1, moved)
	}
	return groups
}

func join(groups []group, framesOf func(*report.Thread) []report.Frame, lookOf func(*report.Thread, []report.Frame) look) []group {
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
	incomplete, inGreenlet      bool
	lines                       int
	// awaited and owner keep apart the queues for different locks.
	awaited string
	owner   int
}

func lookOf(t *report.Thread, frames []report.Frame) look {
	l := look{state: string(t.State), syscall: t.Syscall, gil: string(t.GIL), unsure: t.Unsure, incomplete: t.Incomplete, inGreenlet: t.InGreenlet}
	if w := t.Wait; w != nil {
		if l.awaited = string(w.Kind); w.IsLock() {
			l.awaited += w.Name
			l.owner = w.OwnerTID
		}
	}
	for _, f := range frames {
		l.lines = 31*l.lines + f.Line + len(f.Function)
	}
	return l
}

func sameStack(a, b []report.Frame) bool {
	return slices.EqualFunc(a, b, func(f, g report.Frame) bool {
		return f.Gap == g.Gap && f.Unverified == g.Unverified && slices.Equal(f.Locals, g.Locals) && (f.Site == g.Site || row{frame: &f}.place() == row{frame: &g}.place())
	})
}

func quoted(name string) string { return `"` + Escape(name) + `"` }

func (g group) title() string {
	if len(g) == 1 {
		return joinPresent(" ", "Thread "+strconv.Itoa(g[0].TID), g.names())
	}
	return joinPresent(" ", withCommas(len(g))+" threads", g.names())
}

func (g group) names() string {
	first, last := g[0].Name, g[len(g)-1].Name
	switch {
	case first == "" || last == "":
		return ""
	case first == last:
		return quoted(first)
	case len(g) == 2:
		return quoted(first) + ", " + quoted(last)
	}
	return quoted(first) + " … " + quoted(last)
}

func (g group) ids() string {
	tids := make([]int, len(g))
	for i, t := range g {
		tids[i] = t.TID
	}
	return asRanges(tids)
}

// asRanges lists the first few runs of ids.
func asRanges(ids []int) string {
	const maxRuns = 4
	var runs []string
	for i := 0; i < len(ids); i++ {
		if len(runs) == maxRuns {
			return strings.Join(runs, ", ") + ", …"
		}
		start := i
		for i+1 < len(ids) && ids[i+1] == ids[i]+1 {
			i++
		}
		if i == start {
			runs = append(runs, strconv.Itoa(ids[i]))
		} else {
			runs = append(runs, fmt.Sprintf("%d–%d", ids[start], ids[i]))
		}
	}
	return strings.Join(runs, ", ")
}
