package waits

import (
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// readWorld is for a free-threaded interpreter, in which a collection or a fork waits for every attached thread to stop.
func (r *reader) readWorld() {
	if !r.process.Python.Version.FreeThreaded {
		return
	}
	stopper := 0
	for _, each := range r.threads {
		if r.stopsTheWorld(each) {
			stopper = each.thread.TID
			// The wait is not timed: the thread wakes every millisecond to look, but never gives up.
			each.thread.Wait = &report.Wait{Kind: report.OnWorld, Needs: r.attachedBesides(each)}
		}
	}
	if stopper == 0 {
		return
	}
	for _, each := range r.threads {
		thread := each.thread
		awaitsRestart := thread.Syscall != "" && hasFunction(belowPython(thread.Frames), known.Reattaches)
		if awaitsRestart && thread.TID != stopper {
			thread.Wait = &report.Wait{Kind: report.OnWorld, Name: "a stop-the-world pause", OwnerTID: stopper}
		}
	}
}

func (r *reader) stopsTheWorld(each *waiter) bool {
	if wait := each.thread.Wait; wait != nil && wait.Kind == report.OnPyMutex {
		return false // another thread is ahead of it
	}
	return hasFunction(belowPython(each.thread.Frames), known.StopsTheWorld) || r.awaitsStopEvent(each.captured)
}

// attachedBesides returns the other threads that have yet to stop, all of which are needed.
func (r *reader) attachedBesides(stopper *waiter) [][]report.Party {
	var needs [][]report.Party
	for _, each := range r.threads {
		if each != stopper && slices.ContainsFunc(each.captured.States, r.objects.IsAttached) {
			needs = append(needs, []report.Party{{TID: each.thread.TID}})
		}
	}
	return needs
}

// awaitsStopEvent needs no symbols: the event that the stopper sleeps on is followed by a count, and by the stopper's
// own thread state.
func (r *reader) awaitsStopEvent(thread *capture.Thread) bool {
	// These are offsets in struct _stoptheworld_state.
	const (
		eventAt     = 4
		requesterAt = 16
	)
	if !sleepsOnFutex(thread) || len(thread.States) == 0 {
		return false
	}
	f, _ := futexOf(thread.Syscall)
	if !f.isOnStackOf(thread) {
		return false
	}
	event, _ := native.ReadPointer(r.mem, f.addr-8)
	if event%8 != eventAt {
		return false
	}
	requester, _ := native.ReadPointer(r.mem, event-eventAt+requesterAt)
	return requester == thread.States[0].Addr
}
