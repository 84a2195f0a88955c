package capture

import (
	"errors"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

const sampleAttempts = 4

// A Sampled is what a [Tracker] remembers of one thread from one sample to the next.
type Sampled struct {
	TID     int
	innerID int
	// careful is set once the thread's stack has proved to need more than is copied at first.
	careful bool
	last    native.Thread
	glimpse Glimpse
}

// A Filter says which threads are read.
type Filter uint8

// The filters.
const (
	OnlyRunning Filter = iota
	AllThreads
	// HoldingGIL takes the GIL's holder, running or not.
	HoldingGIL
)

// An Outcome is what became of a sample.
type Outcome uint8

// The outcomes.
const (
	// Taken comes with a reading that holds together.
	Taken Outcome = iota
	// Filtered comes with a reading that has only the thread's state, as the [Filter] leaves it out.
	Filtered
	// Ended means that the thread has exited, or the program has.
	Ended
	// Lost means that no attempt gave a reading that holds together.
	Lost
	// Unsafe means that the thread is running, and was not stopped because its program might have noticed.
	Unsafe
)

// Follow begins the sampling of a thread.
func (k *Tracker) Follow(tid int) *Sampled {
	k.offerEvidence()
	return &Sampled{TID: tid, innerID: k.Target.Identify(tid)}
}

// Sample reads a thread for a profile. A reading that does not hold together is repeated at once, which takes
// microseconds. Unlike a dump, a sample never waits and never stops a sleeping thread.
func (k *Tracker) Sample(t *Sampled, filter Filter) (*Thread, Outcome) {
	k.runningOnly = filter == OnlyRunning
	k.prefetch(t)
	careful := false
	refreshed := false
	for attempt := 1; attempt <= sampleAttempts; attempt++ {
		isLast := attempt == sampleAttempts
		got, err := k.readOnce(t.TID, t.innerID, native.Gently, t.careful || careful)
		if outcome, failed := k.failureOf(got, err); failed {
			return nil, outcome
		}
		if errors.Is(err, native.ErrMoved) {
			continue
		}
		if !filter.admits(got) {
			t.last = got.Thread
			return got, Filtered
		}

		// Some of these checks read the target, so each is made only if the checks before it have passed.
		switch {
		case !refreshed && !isLast && k.needsRefresh(got):
			k.Refresh()
			refreshed = true
		case k.memory.Missed():
			t.careful = true
			if isLast && k.previous.overran {
				k.Warnings.Addf("thread %d has lost samples, as its stack could not be copied within a stop of %v",
					t.TID, stopBudget)
			}
		case got.Torn() && !isLast, !k.codesUnchanged(got):
			careful = true
		case !k.StillRuns():
			return nil, Ended
		default:
			t.last = got.Thread
			return got, Taken
		}
	}
	return nil, k.lostOrEnded()
}

// failureOf recognises an attempt that another attempt would not improve on, and notes its cause.
func (k *Tracker) failureOf(got *Thread, err error) (outcome Outcome, failed bool) {
	switch {
	case errors.Is(err, native.ErrGone), got.State == native.Exited:
		return Ended, true
	case got.isUnsafeToStop():
		k.Unsafe = got.Unstoppable
		return Unsafe, true
	case got.Unstoppable != nil && !errors.Is(got.Unstoppable, native.ErrUnsafe):
		k.Unstoppable = got.Unstoppable
		return k.lostOrEnded(), true
	case err != nil && !errors.Is(err, native.ErrMoved):
		k.Warnings.Addf("some samples were lost: %v", err)
		return k.lostOrEnded(), true
	}
	return Taken, false
}

func (f Filter) admits(got *Thread) bool {
	switch f {
	case OnlyRunning:
		return got.State == native.Running
	case HoldingGIL:
		return got.GIL.Held
	default:
		return true
	}
}

// needsRefresh reports whether a reading may have suffered from old mappings or an old list of thread states.
func (k *Tracker) needsRefresh(got *Thread) bool {
	return k.isOutOfDate(got) || k.memory.Missed() || k.lacksState(got)
}

// KnowsPython reports whether a thread had a thread state when the states were last listed.
func (k *Tracker) KnowsPython(t *Sampled) bool { return len(k.statesOf(t)) > 0 }

func (k *Tracker) lostOrEnded() Outcome {
	if k.StillRuns() {
		return Lost
	}
	return Ended
}

// prefetch reads a running thread, and throws the result away. That fills the processor's caches and ours,
// and shows which memory to copy in one call, so that the stop which follows is less than half as long.
func (k *Tracker) prefetch(t *Sampled) {
	k.prefetched = t.last.Paused && k.Python != nil
	if k.prefetched {
		k.memory.Reset()
		k.copyState(&Thread{Thread: t.last, InnerID: t.innerID})
	}
}

// codesUnchanged checks the code objects that were taken from the cache, now that the thread runs again.
func (k *Tracker) codesUnchanged(got *Thread) bool {
	if k.chains == nil {
		return true
	}
	k.scratch.Reset()
	return k.chains.Unchanged(k.scratch, got.Chains)
}

func (k *Tracker) statesOf(t *Sampled) []cpython.ThreadState {
	index := k.states.Load()
	return index.byIdent[index.identByID[t.innerID]]
}

// HoldsGIL stops no thread. The answer may be as old as the last call of [Tracker.Update].
func (k *Tracker) HoldsGIL(t *Sampled) bool { return k.holdsGIL(k.scratch, t) }

func (k *Tracker) holdsGIL(mem native.Memory, t *Sampled) bool {
	states := k.statesOf(t)
	// A thread whose state is not known may have just been given a state.
	if len(states) == 0 && k.Python != nil && k.relisting.Do(k.indexStates) {
		states = k.statesOf(t)
	}
	return slices.ContainsFunc(states, func(state cpython.ThreadState) bool { return k.Python.GIL(mem, state).Held })
}

// RereadNames catches up with the threads that have been started or renamed.
func (k *Tracker) RereadNames() {
	k.namesOnce.Do(func() {})
	if k.Python != nil {
		k.names = k.Python.ThreadNames(native.NewSnapshot(k.Space, nameBlocks))
	}
}

// NameOf returns a thread's name as of the last [Tracker.RereadNames].
func (k *Tracker) NameOf(t *Sampled) string {
	return k.nameOf(t.TID, t.innerID, k.states.Load().identByID[t.innerID])
}
