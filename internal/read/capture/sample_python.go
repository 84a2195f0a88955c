package capture

import (
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// justNow is how old a glimpse may be for the next to be only a check of its footprint. Code objects are then checked
// as often. If older ones counted, a stack that a program keeps coming back to would get more than its share.
const justNow = 500 * time.Microsecond

// SamplePython is Sample with no stop, and so with no C frames. A thread that runs no Python code is Filtered.
// The result is valid until the thread's next one.
func (k *Tracker) SamplePython(t *Sampled) (*Glimpse, Outcome) {
	g := &t.glimpse
	now := time.Now()
	isFast := now.Sub(g.taken) < justNow
	g.taken = now
	if isFast && k.advance(g, now) {
		return g, Taken
	}
	for again := true; k.Python != nil; again = false {
		switch states := k.statesOf(t); {
		case len(states) == 0:
		case !k.glimpse(states, g):
			return nil, k.lostOrEnded()
		case len(g.Frames) > 0:
			if isFast && g.Whole {
				k.noteFootprint(states, g)
			}
			g.taken = time.Now()
			return g, Taken
		}
		// It may have been given a thread state, or another one.
		if !again || !k.relisting.Do(k.indexStates) {
			break
		}
	}
	return nil, Filtered
}

// noteFootprint is for a whole glimpse, which each of the copies still has.
func (k *Tracker) noteFootprint(states []cpython.ThreadState, g *Glimpse) {
	g.footprint = footprintOf(k.copies[0], func(mem native.Memory) {
		for _, state := range states {
			_, _ = k.chains.Chain(mem, state) // only what it reads matters
		}
		if k.TracksGIL {
			g.GIL = k.gilOf(mem, states)
		}
	}, func(mem native.Memory) { k.chains.Advance(mem, &g.Frames[0]) })
}

// advance brings a glimpse up to date, if all that has changed is where its innermost frame is.
func (k *Tracker) advance(g *Glimpse, now time.Time) bool {
	g.Unchanged = g.footprint.holds(k.Space.Gather) && k.chains.Advance(&g.footprint, &g.Frames[0]) &&
		(now.Sub(g.codesChecked) < justNow || k.checkCodes(g))
	return g.Unchanged
}
