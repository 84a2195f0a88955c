package capture

import (
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// justNow is how old a glimpse may be for the next sample to check only the glimpse's footprint. Code objects are
// checked as often. If older footprints counted, a stack that a program keeps coming back to would get more than its
// share.
const justNow = 500 * time.Microsecond

// SamplePython is [Tracker.Sample] with no stop, and so with no C frames. A thread that runs no Python code is
// Filtered. The result is valid until the thread's next glimpse.
func (k *Tracker) SamplePython(t *Sampled) (*Glimpse, Outcome) {
	if k.Python == nil {
		return nil, Filtered
	}
	g := &t.glimpse
	now := time.Now()
	isFast := now.Sub(g.taken) < justNow
	g.taken = now
	if isFast && k.advance(g, now) {
		return g, Taken
	}

	outcome := k.glimpseKnownStates(t)
	// A thread with no frames may have been given a new thread state since the states were listed.
	if outcome == Filtered && k.relisting.Do(k.indexStates) {
		outcome = k.glimpseKnownStates(t)
	}
	if outcome != Taken {
		return nil, outcome
	}
	if isFast && g.Whole {
		k.noteFootprint(k.statesOf(t), g)
	}
	g.taken = time.Now()
	return g, Taken
}

func (k *Tracker) glimpseKnownStates(t *Sampled) Outcome {
	states := k.statesOf(t)
	if len(states) == 0 {
		return Filtered
	}
	if !k.glimpse(states, &t.glimpse) {
		return k.lostOrEnded()
	}
	if len(t.glimpse.Frames) == 0 {
		return Filtered
	}
	return Taken
}

// noteFootprint reads a whole glimpse again from its first copy, to learn which words the frames rest on.
func (k *Tracker) noteFootprint(states []cpython.ThreadState, g *Glimpse) {
	readFrames := func(mem native.Memory) {
		for _, state := range states {
			_, _ = k.chains.Chain(mem, state) // only the addresses that are read matter
		}
		if k.TracksGIL {
			g.GIL = k.gilOf(mem, states)
		}
	}
	readPosition := func(mem native.Memory) { k.chains.Advance(mem, &g.Frames[0]) }
	g.footprint = footprintOf(k.copies[0], readFrames, readPosition)
}

// advance brings a glimpse up to date, if only the position of its innermost frame has changed.
func (k *Tracker) advance(g *Glimpse, now time.Time) bool {
	sameFrames := g.footprint.holds(k.Space.Gather) && k.chains.Advance(&g.footprint, &g.Frames[0])
	codesAreFresh := now.Sub(g.codesChecked) < justNow
	g.Unchanged = sameFrames && (codesAreFresh || k.checkCodes(g))
	return g.Unchanged
}
