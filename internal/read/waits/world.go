package waits

import (
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// readWorld is for a free-threaded interpreter, in which a collection or a fork waits for every attached thread to stop.
func (w *reader) readWorld() {
	inside := func(t *report.Thread, matches func(string) bool) bool {
		return slices.ContainsFunc(belowPython(t.Frames), func(f report.Frame) bool { return matches(f.Function) })
	}
	if !w.process.Python.Version.FreeThreaded {
		return
	}
	stopper := 0
	for i, t := range w.threads {
		if !inside(t, known.StopsTheWorld) && !w.awaitsStopEvent(i) || t.Wait != nil && t.Wait.Kind == report.OnPyMutex {
			continue
		}
		// It wakes every millisecond to look, but never gives up.
		stopper = t.TID
		t.Wait = &report.Wait{Kind: report.OnWorld}
		for n, c := range w.captured {
			if n != i && slices.ContainsFunc(c.States, w.objects.IsAttached) {
				t.Wait.Needs = append(t.Wait.Needs, []report.Party{{TID: c.TID}})
			}
		}
	}
	for _, t := range w.threads {
		if stopper != 0 && t.TID != stopper && t.Syscall != "" && inside(t, known.Reattaches) {
			t.Wait = &report.Wait{Kind: report.OnWorld, Name: "a stop-the-world pause", OwnerTID: stopper}
		}
	}
}

// awaitsStopEvent needs no symbols: the event that it sleeps on is followed by a count, and by its own thread state.
func (w *reader) awaitsStopEvent(thread int) bool {
	const eventAt, requesterAt = 4, 16
	c := w.captured[thread]
	if !sleepsOnFutex(c) || len(c.States) == 0 {
		return false
	}
	f, _ := futexOf(c.Syscall)
	event, _ := native.ReadPointer(w.mem, f.addr-8)
	requester, _ := native.ReadPointer(w.mem, event-eventAt+requesterAt)
	return f.isOnStackOf(c) && event%8 == eventAt && requester == c.States[0].Addr
}
