package capture

import (
	"errors"
	"slices"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
)

// readUnstopped is for a dump that may stop nothing. It returns nil for a thread that has exited.
func (c *reader) readUnstopped(tid int) *Thread {
	id := c.Target.Identify(tid)
	for attempt := 1; ; attempt++ {
		got, err := c.readOnce(tid, id, native.Gently, attempt > 1)
		isSound := !got.Torn() && !c.lacksState(got)
		switch {
		case errors.Is(err, native.ErrGone):
			return nil
		case err != nil && !errors.Is(err, native.ErrMoved):
			return c.unreadable(tid, id, err)
		case err == nil && (isSound || attempt > 1):
			return c.settle(got)
		case err == nil:
			c.refresh()
		case got.State == native.Running || attempt >= gentleAttempts:
			return c.readMoving(tid, id)
		}
	}
}

// readMoving tries for a whole glimpse, since for a dump any true stack will do.
func (c *reader) readMoving(tid, id int) *Thread {
	const tries = 64
	got := &Thread{Thread: native.Thread{TID: tid, State: native.Running}, InnerID: id}
	if c.Python == nil {
		return got
	}
	got.Ident = c.identOf(c.memory, &got.Thread, id)
	for _, state := range c.states.Load().byIdent[got.Ident] {
		if c.isCurrent(state.NativeID, id, tid) {
			got.States = append(got.States, state)
		}
	}
	var best, next Glimpse
	started := time.Now()
	for range tries {
		if c.glimpse(got.States, &next) && (next.Whole || len(next.Frames) > len(best.Frames)) {
			best = next
		}
		if best.Whole || time.Since(started) >= retryWindow {
			break
		}
	}
	if !best.Whole {
		got.Unsure = "it was not stopped, and its innermost frames changed too quickly to be read"
	}
	if c.config.Locals != nil && len(best.Frames) > 0 {
		c.Warnings.Addf("thread %d is running, so its variables cannot be read without a stop", tid)
	}
	got.GIL = next.GIL
	got.Order = c.readings.Add(1)
	if len(got.States) > 0 {
		got.Chains = []cpython.Chain{{Frames: best.Frames}}
	}
	for i := range slices.Backward(best.Frames) {
		got.Merged.Entries = append(got.Merged.Entries, merge.Entry{Python: &best.Frames[i]})
	}
	return got
}

// Glimpse reads a thread's Python frames as it runs, innermost first. It gives no frames unless it has all.
func (p *Process) Glimpse(tid int) (frames []cpython.Frame, whole bool) {
	got := p.newReader(false).readMoving(tid, p.Target.Identify(tid))
	if got.Unsure != "" || len(got.Chains) == 0 {
		return nil, got.Unsure == ""
	}
	return got.Chains[0].Frames, true
}
