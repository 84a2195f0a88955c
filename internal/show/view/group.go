package view

import (
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/pystackx/pystackx/report"
)

// A Group is threads that are doing the same thing in the same place.
type Group []*report.Thread

// Groups returns a process's threads in groups, or each by itself. It never hides a crashed thread among others.
func Groups(p *report.Process, separately bool) []Group {
	if p.Crash != nil && len(p.Threads) > 0 && p.Threads[0].TID == p.Crash.TID {
		return append([]Group{{p.Threads[0]}}, groupThreads(p.Threads[1:], separately)...)
	}
	return groupThreads(p.Threads, separately)
}

// groupThreads keeps the order of first appearance, but for the GIL's holder, which follows the first thread.
func groupThreads(threads []*report.Thread, separately bool) []Group {
	groups := make([]Group, len(threads))
	for i, t := range threads {
		groups[i] = Group{t}
	}
	if !separately {
		// Threads may differ only in plumbing, as when one ran a call before it was
		// specialised. Finding the plumbing is slow, so the identical ones are joined first.
		groups = merge(groups, func(t *report.Thread) []report.Frame { return t.Frames }, outlineOf)
		groups = splitByObject(merge(groups, visibleFrames, outlineOf), objectOf)
	}
	if holder := slices.IndexFunc(groups, func(g Group) bool { return g[0].GIL == report.Holding }); holder > 1 {
		moved := groups[holder]
		groups = slices.Insert(slices.Delete(groups, holder, holder+1), 1, moved)
	}
	return groups
}

// merge joins the groups whose first threads have the same outline and the same frames.
func merge(
	groups []Group, framesOf func(*report.Thread) []report.Frame, outlineOf func(*report.Thread, []report.Frame) outline,
) []Group {
	var joined []Group
	var stacks [][]report.Frame
	byOutline := map[outline][]int{}
	for _, g := range groups {
		frames := framesOf(g[0])
		key := outlineOf(g[0], frames)
		if at := slices.IndexFunc(byOutline[key], func(i int) bool { return sameStack(stacks[i], frames) }); at >= 0 {
			joined[byOutline[key][at]] = append(joined[byOutline[key][at]], g...)
			continue
		}
		byOutline[key] = append(byOutline[key], len(joined))
		joined = append(joined, g)
		stacks = append(stacks, frames)
	}
	for _, g := range joined {
		slices.SortFunc(g[1:], func(a, b *report.Thread) int { return a.TID - b.TID })
	}
	return joined
}

// An object is what tells two waits of one kind apart.
type object struct {
	name    string
	address report.Addr
	owner   [2]int
}

func peerOf(wait *report.Wait) string {
	if wait.Peer == nil {
		return ""
	}
	return wait.Peer.Address
}

// objectOf takes all connections to one address as one.
func objectOf(t *report.Thread) object {
	switch w := t.Wait; {
	case w == nil:
		return object{}
	case w.Peer != nil:
		return object{name: w.Peer.Address}
	case w.Lock.Inode != 0:
		return object{address: w.Lock.Offset + report.Addr(w.Lock.Inode)<<16}
	default:
		return object{w.Name, w.Address, [2]int{w.OwnerTID, w.OwnerPID}}
	}
}

// splitByObject parts the threads that wait for different things. Many that each have one to themselves, as those of
// a server with a thread for each client do, stay together. See [Group.differs].
func splitByObject(groups []Group, objectOf func(*report.Thread) object) (split []Group) {
	for _, g := range groups {
		mostAlone := 4
		if isTask(g[0]) { // most have an event or a future of their own
			mostAlone = 1
		}
		var parts []Group
		index := map[object]int{}
		for _, t := range g {
			key := objectOf(t)
			if _, seen := index[key]; !seen {
				index[key] = len(parts)
				parts = append(parts, nil)
			}
			parts[index[key]] = append(parts[index[key]], t)
		}
		isAlone := func(part Group) bool { return len(part) == 1 }
		if alone := slices.DeleteFunc(slices.Clone(parts),
			func(part Group) bool { return !isAlone(part) }); len(alone) > mostAlone {
			parts = append(slices.DeleteFunc(parts, isAlone), slices.Concat(alone...))
		}
		split = append(split, parts...)
	}
	return split
}

// differs is true if its threads do not all wait for one thing.
func (g Group) differs() bool {
	return slices.ContainsFunc(g, func(t *report.Thread) bool { return objectOf(t) != objectOf(g[0]) })
}

func visibleFrames(t *report.Thread) (frames []report.Frame) {
	for i, shown := range Visible(t) {
		if shown || t.Frames[i].Gap {
			frames = append(frames, t.Frames[i])
		}
	}
	return frames
}

// An outline is cheap to take, and nearly always tells different threads apart.
type outline struct {
	state, syscall, gil, unsure string
	incomplete, inGreenlet      bool
	// frames is a checksum.
	frames      uint32
	awaited     report.WaitKind
	progress    report.Progress
	interpreter int
}

func outlineOf(t *report.Thread, frames []report.Frame) outline {
	o := outline{
		state: string(t.State), syscall: t.Syscall, gil: string(t.GIL), unsure: t.Unsure,
		incomplete: t.Incomplete, inGreenlet: t.InGreenlet,
	}
	o.progress = t.Progress
	if t.Wait != nil {
		o.awaited = t.Wait.Kind
	}
	for _, id := range t.Subinterpreters {
		o.interpreter = id
	}
	for _, f := range frames {
		o.frames = 31*o.frames + uint32(f.Line+len(f.Function)+f.CallStart<<16+f.CallEnd<<8)
		// Without these, threads or tasks that differ only in a variable would each be compared with all the others.
		for _, local := range f.Locals {
			o.frames = crc32.Update(o.frames, crc32.IEEETable, []byte(local.Value))
		}
	}
	return o
}

func sameValue(a, b report.Local) bool { return a.Name == b.Name && a.Value == b.Value }

func sameStack(a, b []report.Frame) bool {
	return slices.EqualFunc(a, b, func(f, g report.Frame) bool {
		return f.Gap == g.Gap && f.Unverified == g.Unverified && slices.EqualFunc(f.Locals, g.Locals, sameValue) &&
			(f.Site == g.Site || Row{Frame: &f}.place() == Row{Frame: &g}.place())
	})
}

// Title is such as `Thread 7 "name"` or "12 threads".
func (g Group) Title() string {
	if len(g) == 1 {
		return Join(" ", "Thread "+strconv.Itoa(g[0].TID), g.names())
	}
	return Join(" ", Commas(len(g))+" threads", g.names())
}

func (g Group) names() string {
	first := g[0].Name
	last := g[len(g)-1].Name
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

// IDs lists the threads' ids.
func (g Group) IDs() string {
	tids := make([]int, len(g))
	for i, t := range g {
		tids[i] = t.TID
	}
	return Ranges(tids)
}
