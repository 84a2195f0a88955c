package inspect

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
func (c *capturer) mayHaveBorrowed(got *capture) bool {
	d := c.python.threads.Load()
	if !c.python.readable || len(d.all) > maxBorrowable || got.chainErr != nil || got.stack.Switching || got.hasGap() || len(got.stack.Frames) == 0 {
		return false
	}
	entries := got.merged.Entries
	for i, entry := range entries {
		idle := entry.Eval && !entry.Native.Interrupted && (i+1 == len(entries) || entries[i+1].Python == nil)
		// Only a thread that has made several states can have lent one.
		if idle && len(d.all) > len(d.byIdent) || entry.Python != nil && entry.Evidence == merge.Unpaired && len(got.chains) > 1 {
			return true
		}
	}
	return false
}

// reassignStates must run while the thread is still.
func (c *capturer) reassignStates(got *capture) {
	var states []cpython.ThreadState
	var chains []cpython.Chain
	c.reader.Share = false
	for _, state := range c.python.threads.Load().all {
		chain, err := c.reader.Chain(c.memory, state)
		own := slices.ContainsFunc(got.states, func(s cpython.ThreadState) bool { return s.Addr == state.Addr })
		if err == nil && (own && len(chain.Frames) == 0 || c.runsHere(chain, got.stack, own)) {
			states, chains = append(states, state), append(chains, chain)
		}
	}
	got.states, got.chains, got.reassigned = states, chains, true
	got.merged = merge.Merge(got.stack, chains, c.memory)
	c.readGIL(got)
}

// runsHere takes a stack slot, which may be stale, as evidence only for a state that names this thread.
func (c *capturer) runsHere(chain cpython.Chain, stack native.Stack, own bool) bool {
	return slices.ContainsFunc(merge.Merge(stack, []cpython.Chain{chain}, c.memory).Entries, func(e merge.Entry) bool {
		return e.Evidence == merge.ByAddress || e.Evidence == merge.ByRegister || e.Evidence == merge.BySlot && (own || e.Python == &chain.Frames[0])
	})
}

func (c *capturer) readGIL(got *capture) {
	got.gil = cpython.GIL{}
	for _, state := range got.states {
		if !got.gil.Held {
			got.gil = c.python.runtime.GIL(c.memory, state)
		}
	}
}
