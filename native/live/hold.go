package live

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pystackx/pystackx/native"
)

// longestHold ends a hold whose reader is stuck, as on a mount that has stopped answering.
const longestHold = time.Second

// heldThreads are those that are being kept still, by HoldAll or by a tree.
type heldThreads struct {
	lock    sync.RWMutex
	threads map[int]native.Thread
}

func (h *heldThreads) get(tid int) (native.Thread, bool) {
	h.lock.RLock()
	defer h.lock.RUnlock()
	thread, held := h.threads[tid]
	return thread, held
}

func (h *heldThreads) set(threads map[int]native.Thread) {
	h.lock.Lock()
	defer h.lock.Unlock()
	h.threads = threads
}

// HoldAll stops every thread that can be stopped unseen, so that Observe shows them all at one instant.
// They are let go when release is called, or after a second. It must not overlap Observe.
func (p *Process) HoldAll() (release func()) {
	var stops []*stop
	p.holding.Store(true)
	p.tracer(func() bool {
		stops = p.stopEveryThread()
		return true
	})
	letGo := sync.OnceFunc(func() {
		defer p.holding.Store(false)
		p.held.set(nil)
		p.tracer(func() bool {
			clean := true
			// Threads that have children were stopped last, and go first.
			for _, s := range slices.Backward(stops) {
				clean = p.release(s) && clean
			}
			return clean
		})
	})
	backstop := time.AfterFunc(longestHold, func() {
		p.warnings.Addf("the threads were let go after a second, so not all are of one instant")
		letGo()
	})
	return func() {
		backstop.Stop()
		letGo()
	}
}

// stopEveryThread goes round again for threads that were started meanwhile, and for those that were not yet safe to stop.
func (p *Process) stopEveryThread() (stops []*stop) {
	const maxRounds = 16
	settled := map[int]bool{}
	held := map[int]native.Thread{}
	keep := func(s *stop, asked time.Time) {
		err := p.await(s, asked)
		if errors.Is(err, errChildMayEnd) {
			p.release(s)
			return
		}
		stops = append(stops, s)
		if err == nil {
			held[s.before.TID] = s.thread
		}
	}
	again := true
	for round := 0; again && round < maxRounds; round++ {
		again = false
		var waking []*stop
		tids, _ := p.Threads()
		for _, tid := range tids {
			if settled[tid] {
				continue
			}
			s, err := p.seize(tid, native.Firmly)
			switch {
			case errors.Is(err, native.ErrUnsafe), errors.Is(err, errChanged):
				again = again || round < 2
				continue
			case err != nil:
			case s.before.State == native.Running: // it may be forking, which must be seen at once
				keep(s, time.Now())
			default:
				waking = append(waking, s)
			}
			settled[tid] = true
			again = true
		}
		asked := time.Now()
		for _, s := range waking {
			keep(s, asked)
		}
	}
	p.held.set(held)
	return stops
}

// PrepareToHold gathers the evidence on running threads that takes time, while no thread is being kept waiting.
func (p *Process) PrepareToHold() {
	const patience = 200 * time.Millisecond
	start := time.Now()
	tids, _ := p.Threads()
	for _, tid := range tids {
		if time.Since(start) < patience {
			_, _, _ = p.awaitSafeMoment(tid, native.Gently)
		}
	}
}
