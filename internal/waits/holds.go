package waits

import (
	"math"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// readHolds lists what the threads and tasks hold of the locks that something may wait for.
func (w *reader) readHolds(process *report.Process) {
	const mostSearchedThoroughly = 256
	awaited, mayBeTimed, leases := map[report.LockID]bool{}, false, false
	for _, each := range w.waiters {
		if wait := each.wait; wait != nil {
			mayBeTimed = mayBeTimed || each.task != nil && (len(wait.Needs) > 0 || wait.OwnerTask != 0 || wait.Lock.Offset != 0)
			leases = leases || wait.Kind == report.OnConnection
			if wait.Lock != (report.LockID{}) {
				awaited[wait.Lock] = true
			}
		}
		// Tasks can await each other in a ring.
		mayBeTimed = mayBeTimed || each.task != nil && len(each.task.Awaits) > 0 && len(w.waiters) < mostSearchedThoroughly
	}
	wanted := len(awaited) > 0 || w.hasProcessLocks()
	if !wanted && !mayBeTimed {
		return
	}
	thorough := wanted && len(w.waiters) <= mostSearchedThoroughly
	for _, each := range w.waiters {
		for _, hold := range w.objects.Holds(each.frames, thorough) {
			w.noteDeadline(each, hold.Object)
			if id := w.lockID(hold.Lock); hold.OfProcess && !slices.Contains(process.Holds, id) {
				process.Holds = append(process.Holds, id)
			} else if !hold.OfProcess && (awaited[id] || id.Inode != 0) {
				w.addHold(each, id, hold)
			}
		}
		if leases {
			w.readLeases(each, awaited)
		}
	}
}

// hasProcessLocks is true if other processes may wait for this one's.
func (w *reader) hasProcessLocks() bool {
	for m, more := w.process.Space.MappingFrom(0); more; m, more = w.process.Space.MappingFrom(m.End) {
		if strings.HasPrefix(m.Path, "/dev/shm/sem.") {
			return true
		}
	}
	return false
}

func (w *reader) addHold(each *waiter, id report.LockID, hold cpython.Hold) {
	// Its call of acquire may be inside the try, and be what it waits in.
	if hold.Acquired && hold.Suspended == nil && each.wait != nil && each.wait.Lock == id && !hold.Outer {
		return
	}
	var heldIn []report.Suspended
	if f := hold.Suspended; f != nil {
		site := &report.Site{Kind: report.Python, Function: f.Code.Name, Qualname: f.Code.Qualname, File: f.Code.File, Line: f.Line()}
		heldIn = []report.Suspended{{Lock: id, Frame: &report.Frame{Site: site}}}
	}
	if t := each.thread; t != nil {
		t.Holds, t.HeldIn = append(t.Holds, id), append(t.HeldIn, heldIn...)
	} else {
		each.task.Holds, each.task.HeldIn = append(each.task.Holds, id), append(each.task.HeldIn, heldIn...)
	}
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
