package view

import (
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/pystackx/pystackx/internal/party"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// A Group is threads, or tasks, that are doing the same thing in the same place. The first stands for them all.
type Group []party.Party

// Groups returns a process's threads in groups, or each by itself. A crashed thread is never hidden among others.
func Groups(p *report.Process, separately bool) []Group {
	threads := party.Threads(p)
	groups := eachAlone(threads)
	if !separately {
		groups = splitByObject(groupByStack(threads), mostApart)
	}
	// The GIL's holder is wanted early, after the crashed thread and the main one.
	wantedAt := 1
	if len(threads) > 0 && hasCrashed(threads[0]) {
		wantedAt = 2
	}
	holderAt := slices.IndexFunc(groups, func(g Group) bool { return g[0].Thread.GIL == report.Holding })
	if holderAt > wantedAt {
		holder := groups[holderAt]
		groups = slices.Delete(groups, holderAt, holderAt+1)
		groups = slices.Insert(groups, wantedAt, holder)
	}
	return groups
}

func eachAlone(parties []party.Party) []Group {
	groups := make([]Group, len(parties))
	for i := range parties {
		groups[i] = parties[i : i+1 : i+1]
	}
	return groups
}

// groupByStack joins the parties that would look the same. They may differ in plumbing, as when one thread ran a
// call before the interpreter specialised it.
func groupByStack(parties []party.Party) []Group {
	// Finding the plumbing is slow, so that is done once for each distinct whole stack.
	whole := newStackIndex()
	visible := newStackIndex()
	var groupOfWhole []int
	groups := partition(parties, func(p party.Party) int {
		number := whole.numberOf(p, p.Frames())
		if number == len(groupOfWhole) {
			groupOfWhole = append(groupOfWhole, visible.numberOf(p, visibleFrames(p)))
		}
		return groupOfWhole[number]
	})
	for _, g := range groups {
		if g[0].IsThread() {
			slices.SortFunc(g[1:], func(a, b party.Party) int { return a.TID() - b.TID() })
		}
	}
	return groups
}

func visibleFrames(p party.Party) (frames []report.Frame) {
	stack := StackOf(p)
	for i, shown := range stack.Visible() {
		if shown || stack.Frames[i].Gap {
			frames = append(frames, stack.Frames[i])
		}
	}
	return frames
}

// A stackIndex numbers the distinct stacks, from 0, in the order in which it meets them.
type stackIndex struct {
	seed     maphash.Seed
	stacks   [][]report.Frame
	outlines *numbering[outline]
	// byOutline has the numbers of the stacks, at the number of their outline.
	byOutline [][]int
}

// An outline is all that two parties must share to be shown as one, with a checksum in place of their frames.
type outline struct {
	status
	unsure                          string
	crashed, incomplete, inGreenlet bool
	interpreter                     int
	checksum                        uint64
}

func newStackIndex() *stackIndex {
	return &stackIndex{seed: maphash.MakeSeed(), outlines: newNumbering[outline](0)}
}

func (x *stackIndex) numberOf(p party.Party, frames []report.Frame) int {
	key := outline{status: statusOf(p), unsure: p.Unsure(), crashed: hasCrashed(p), checksum: checksumOf(x.seed, frames)}
	if t := p.Thread; t != nil {
		key.incomplete = t.Incomplete
		key.inGreenlet = t.InGreenlet
		if count := len(t.Subinterpreters); count > 0 {
			key.interpreter = t.Subinterpreters[count-1]
		}
	}
	at := x.outlines.of(key)
	if at == len(x.byOutline) {
		x.byOutline = append(x.byOutline, nil)
	}
	for _, number := range x.byOutline[at] {
		if isSameStack(x.stacks[number], frames) {
			return number
		}
	}
	number := len(x.stacks)
	x.stacks = append(x.stacks, frames)
	x.byOutline[at] = append(x.byOutline[at], number)
	return number
}

// Stack is that of the first member.
func (g Group) Stack() Stack { return StackOf(g[0]) }

// Title is such as `Thread 7 "name"`, "12 threads" or `Task "main"`.
func (g Group) Title() string {
	first := g[0]
	switch {
	case len(g) > 1:
		return words.Join(" ", words.Count(len(g), first.Noun()), g.names())
	case first.IsThread():
		return words.Join(" ", "Thread "+strconv.Itoa(first.TID()), g.names())
	case first.Task.Kind == report.Greenlet:
		return "Greenlet " + nameOfTask(first.Task)
	}
	return "Task " + nameOfTask(first.Task)
}

// names gives the first member's and the last one's.
func (g Group) names() string {
	first := g[0].Name()
	last := g[len(g)-1].Name()
	switch {
	case first == "" || last == "":
		return ""
	case first == last:
		return words.Quote(first)
	case len(g) == 2:
		return words.Quote(first) + ", " + words.Quote(last)
	}
	return words.Quote(first) + " … " + words.Quote(last)
}

// IDs lists the threads' ids.
func (g Group) IDs() string {
	tids := make([]int, len(g))
	for i, p := range g {
		tids[i] = p.TID()
	}
	return words.Ranges(tids)
}
