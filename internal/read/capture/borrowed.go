package capture

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
)

// maxBorrowable bounds the search, which would otherwise be quadratic in the threads.
const maxBorrowable = 256

// A thread state names the thread that made it, but another may be running it:
// embedders do that, and so does the module for subinterpreters up to 3.12. The stacks show whose it is.

// mayHaveBorrowed reports whether a thread's states and its eval frames do not account for each other.
func (c *reader) mayHaveBorrowed(got *Thread) bool {
	d := c.states.Load()
	if c.Python == nil || len(d.all) > maxBorrowable || got.chainErr != nil || got.Stack.Switching || got.hasGap() ||
		len(got.Stack.Frames) == 0 {
		return false
	}
	entries := got.Merged.Entries
	for i, entry := range entries {
		idle := entry.Eval && !entry.Native.Interrupted && (i+1 == len(entries) || entries[i+1].Python == nil)
		// Only a thread that has made several states can have lent one.
		if idle && len(d.all) > len(d.byIdent) ||
			entry.Python != nil && entry.Evidence == merge.Unpaired && len(got.Chains) > 1 {
			return true
		}
	}
	return false
}

// reassignStates must run while the thread is still.
func (c *reader) reassignStates(got *Thread) {
	var states []cpython.ThreadState
	var chains []cpython.Chain
	c.chains.Share = false
	for _, state := range c.states.Load().all {
		chain, err := c.chains.Chain(c.memory, state)
		own := slices.ContainsFunc(got.States, func(s cpython.ThreadState) bool { return s.Addr == state.Addr })
		if err == nil && (own && len(chain.Frames) == 0 || c.runsHere(chain, got.Stack, own)) {
			states = append(states, state)
			chains = append(chains, chain)
		}
	}
	got.States = states
	got.Chains = chains
	got.reassigned = true
	got.Merged = merge.Merge(got.Stack, chains, c.memory)
	c.readGIL(got)
}

// runsHere takes a stack slot, which may be stale, as evidence only for a state that names this thread.
func (c *reader) runsHere(chain cpython.Chain, stack native.Stack, own bool) bool {
	return slices.ContainsFunc(merge.Merge(stack, []cpython.Chain{chain}, c.memory).Entries, func(e merge.Entry) bool {
		return e.Evidence == merge.ByAddress || e.Evidence == merge.ByRegister ||
			e.Evidence == merge.BySlot && (own || e.Python == &chain.Frames[0])
	})
}

func (c *reader) readGIL(got *Thread) { got.GIL = c.gilOf(c.memory, got.States) }
