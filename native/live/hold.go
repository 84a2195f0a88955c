package live

import (
	"slices"
	"sync"
	"time"

	"github.com/pystackx/pystackx/internal/work"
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
	guard := &childGuard{process: p}
	p.tracer.do(func() bool {
		stops = p.stopEveryThread(guard)
		return true
	})
	letGo := sync.OnceFunc(func() {
		p.held.set(nil)
		p.tracer.do(func() bool {
			clean := true
			for _, s := range stops {
				clean = p.release(s) && clean
			}
			guard.release()
			return clean
		})
	})
	backstop := time.AfterFunc(longestHold, func() {
		p.warnings.add("the threads were let go after a second, so not all are of one instant")
		letGo()
	})
	return func() {
		backstop.Stop()
		letGo()
	}
}

// stopEveryThread goes round again for threads that were started meanwhile.
func (p *Process) stopEveryThread(guard *childGuard) (stops []*stop) {
	const maxRounds = 16
	tried, held := map[int]bool{}, map[int]native.Thread{}
	// A thread can fork until it has stopped, and its child can end before the last thread is seized.
	var stopping []int
	coverForks := func() {
		stopping = slices.DeleteFunc(stopping, func(tid int) bool {
			_, stopped, err := pollStop(tid)
			guard.cover(tid, true)
			return stopped || err != nil
		})
	}
	pace := work.Pace{Least: 100 * time.Microsecond, Ratio: 1}
	meanwhile := func() { pace.Do(coverForks) }
	for round, known := 0, -1; round < maxRounds && known < len(tried); round++ {
		known = len(tried)
		first := len(stops)
		tids, _ := p.Threads()
		patience := time.Now().Add(turnPatience)
		for _, tid := range tids {
			if tried[tid] {
				continue
			}
			tried[tid] = true
			if s := p.seizeIfHarmless(tid, patience, guard); s != nil {
				stops, stopping = append(stops, s), append(stopping, tid)
			}
			meanwhile()
		}
		asked := time.Now()
		for _, s := range stops[first:] {
			if p.await(s, asked, meanwhile) == nil {
				held[s.before.TID] = s.thread
			}
		}
		coverForks()
	}
	p.held.set(held)
	return stops
}

func (p *Process) seizeIfHarmless(tid int, patience time.Time, guard *childGuard) *stop {
	guard.cover(tid, false)
	seen := monotonicNow()
	before, err := p.peek(tid)
	if before.State == native.Running && time.Now().Before(patience) {
		runs := p.tasks.Thread(tid).WatchRuns()
		before, err = p.approach(tid, native.Gently, &runs)
		runs.Close()
	}
	if err != nil || !p.wantsStop(before, native.Firmly) {
		return nil
	}
	s, _ := p.seize(before, seen)
	return s
}
