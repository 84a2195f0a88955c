package capture

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
)

// maxBorrowable bounds the search, which would otherwise be quadratic in the threads.
const maxBorrowable = 256

// A thread state names the thread that made it, but another thread may have borrowed the state. Embedders do that, and
// so does the module for subinterpreters up to 3.12. The C stacks show which thread runs which state.

// mayHaveBorrowed reports whether a thread's states and its eval frames do not account for each other.
func (c *reader) mayHaveBorrowed(got *Thread) bool {
	index := c.states.Load()
	if c.Python == nil || len(index.all) > maxBorrowable {
		return false
	}
	hasSoundStack := len(got.Stack.Frames) > 0 && !got.Stack.Switching && !got.hasGap()
	if !hasSoundStack || got.chainErr != nil {
		return false
	}
	entries := got.Merged.Entries
	for i, entry := range entries {
		runsPython := i+1 < len(entries) && entries[i+1].Python != nil
		isEmptyEval := entry.Eval && !entry.Native.Interrupted && !runsPython
		if isEmptyEval && index.mayHaveLender() {
			return true
		}
		isUnpaired := entry.Python != nil && entry.Evidence == merge.Unpaired
		if isUnpaired && len(got.Chains) > 1 {
			return true
		}
	}
	return false
}

// mayHaveLender reports whether some thread has made several states, without which none can have been lent.
func (index *stateIndex) mayHaveLender() bool { return len(index.all) > len(index.byIdent) }

// reassignStates gives a thread the states that its C stack runs. The thread must be still meanwhile.
func (c *reader) reassignStates(got *Thread) {
	var states []cpython.ThreadState
	var chains []cpython.Chain
	c.chains.Share = false
	for _, state := range c.states.Load().all {
		chain, err := c.chains.Chain(c.memory, state)
		own := slices.ContainsFunc(got.States, func(s cpython.ThreadState) bool { return s.Addr == state.Addr })
		isOwnAndEmpty := own && len(chain.Frames) == 0
		if err == nil && (isOwnAndEmpty || c.runsHere(chain, got.Stack, own)) {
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

// runsHere reports whether a C stack runs a chain. own says that the chain's state names this thread.
func (c *reader) runsHere(chain cpython.Chain, stack native.Stack, own bool) bool {
	merged := merge.Merge(stack, []cpython.Chain{chain}, c.memory)
	return slices.ContainsFunc(merged.Entries, func(e merge.Entry) bool {
		if e.Evidence == merge.BySlot {
			// A slot may be stale, so for another thread's state only the innermost frame counts.
			return own || e.Python == &chain.Frames[0]
		}
		return e.Evidence == merge.ByAddress || e.Evidence == merge.ByRegister
	})
}

func (c *reader) readGIL(got *Thread) { got.GIL = c.gilOf(c.memory, got.States) }
