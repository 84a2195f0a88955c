package waits

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// readHolds lists what the threads and tasks hold of the locks that something may wait for.
func (w *reader) readHolds(process *report.Process) {
	awaited := map[report.LockID]bool{}
	mayBeTimed := false
	leases := false
	for _, each := range w.waiters {
		if wait := each.wait; wait != nil {
			mayBeTimed = mayBeTimed || each.task != nil && (len(wait.Needs) > 0 || wait.OwnerTask != 0 || wait.Lock.Offset != 0)
			leases = leases || wait.Kind == report.OnConnection
			if wait.Lock != (report.LockID{}) {
				awaited[wait.Lock] = true
			}
		}
	}
	mayBeTimed = mayBeTimed || w.mayAwaitInRing()
	processLocks := w.hasProcessLocks()
	if len(awaited) == 0 && !processLocks && !mayBeTimed {
		return
	}
	unheld := maps.Clone(awaited)
	add := func(each *waiter, holds []cpython.Hold) {
		for _, hold := range holds {
			if id := w.lockID(hold.Lock); (awaited[id] || id.Inode != 0) && w.addHold(each, id, hold) {
				delete(unheld, id)
			}
		}
	}
	for _, each := range w.waiters {
		holds := w.objects.Holds(each.frames)
		for _, hold := range holds {
			w.noteDeadline(each, hold.Object)
		}
		add(each, holds)
		if leases {
			w.readLeases(each, awaited)
		}
	}
	if len(unheld) == 0 && !processLocks {
		return
	}
	var inReach []native.Addr
	for each, frame := range w.distinctFrames(true) {
		objects := w.objects.InReach(frame)
		inReach = append(inReach, objects...)
		add(each, slices.DeleteFunc(w.objects.SuspendedHolds(objects), func(hold cpython.Hold) bool {
			return !unheld[w.lockID(hold.Lock)]
		}))
	}
	if processLocks {
		w.readProcessLocks(process, inReach)
	}
}

// distinctFrames yields the frames of the program's own code, or all the others, but only the first few at each place.
func (w *reader) distinctFrames(own bool) iter.Seq2[*waiter, *cpython.Frame] {
	const mostAlike, most = 4, 512
	type place struct {
		file         string
		line, offset int
	}
	return func(yield func(*waiter, *cpython.Frame) bool) {
		seen := map[place]int{}
		for _, each := range w.waiters {
			for i := range each.frames {
				f := &each.frames[i]
				at := place{f.Code.File, f.Code.FirstLine, f.Offset()}
				if w.factsOf(f.Code).own != own || seen[at] == mostAlike {
					continue
				}
				seen[at]++
				if len(seen) > most || !yield(each, f) {
					return
				}
			}
		}
	}
}

// mayAwaitInRing is true if some task both awaits others and is awaited.
func (w *reader) mayAwaitInRing() bool {
	awaits := map[report.Addr][]report.Addr{}
	for _, each := range w.waiters[len(w.threads):] {
		if len(each.task.Awaits) > 0 {
			awaits[each.task.ID] = each.task.Awaits
		}
	}
	for _, targets := range awaits {
		if slices.ContainsFunc(targets, func(id report.Addr) bool { return awaits[id] != nil }) {
			return true
		}
	}
	return false
}

func (w *reader) addHold(each *waiter, id report.LockID, hold cpython.Hold) (added bool) {
	// Its call of acquire may be what it waits in.
	if hold.Acquired && hold.Suspended == nil && !hold.Outer && each.wait != nil && each.wait.Lock == id {
		return false
	}
	var heldIn []report.Suspended
	if f := hold.Suspended; f != nil {
		site := &report.Site{Kind: report.Python, Function: f.Code.Name, Qualname: f.Code.Qualname, File: f.Code.File,
			Line: f.Line()}
		heldIn = []report.Suspended{{Lock: id, Frame: &report.Frame{Site: site}}}
	}
	if t := each.thread; t != nil {
		t.Holds, t.HeldIn = append(t.Holds, id), append(t.HeldIn, heldIn...)
	} else {
		each.task.Holds, each.task.HeldIn = append(each.task.Holds, id), append(each.task.HeldIn, heldIn...)
	}
	return true
}

// noteDeadline marks a task that is inside a block which will cancel it.
func (w *reader) noteDeadline(each *waiter, manager native.Addr) {
	path := known.DeadlinePath(w.objects.Class(manager))
	if each.task == nil || path == "" {
		return
	}
	if when, isNumber := w.objects.Number(first(w.objects.Follow(manager, path))); isNumber && !math.IsInf(when, 1) {
		if each.wait == nil {
			each.wait = &report.Wait{Kind: report.OnFuture}
			each.task.Wait = each.wait
		}
		each.wait.Timed = true
	}
}

// readLeases finds the pools of which a stack's variables have a connection.
func (w *reader) readLeases(each *waiter, awaited map[report.LockID]bool) {
	const deepest = 256
	var pools []native.Addr
	for i := range each.frames[:min(len(each.frames), deepest)] {
		f := &each.frames[i]
		pools = append(pools, w.at(f, w.factsOf(f.Code).lease))
		for _, value := range w.objects.Variables(f, false) {
			for _, path := range known.LeasePath(w.objects.Class(value)) {
				pools = append(pools, w.objects.Follow(value, path)...)
			}
		}
	}
	slices.Sort(pools)
	for _, pool := range slices.Compact(pools) {
		if id := (report.LockID{Offset: report.Addr(pool)}); awaited[id] {
			w.addHold(each, id, cpython.Hold{})
		}
	}
}
