package capture

import (
	"errors"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
)

const threadBlocks = 64 << 10

// A reader reads threads, one after another, with the same buffers and caches.
type reader struct {
	*Process
	memory   *native.Snapshot
	unwinder *native.Unwinder
	chains   *cpython.Reader
	frames   []native.Frame
	// share lets sleeping threads share code objects, which saves a third of their reads.
	share bool
	// keepCodes and runningOnly are for sampling: running threads share code objects too, and sleepers are not read.
	keepCodes, runningOnly bool
	// prefetched says that memory holds the blocks that the next reading is likely to want.
	prefetched bool
	// otherStacks has, by thread, where unwinding last went on after it left the stack that was in use.
	otherStacks map[int]native.Range
	// previous is the last reading of a single thread.
	previous *reading
	// copies and codeBlocks are for glimpses. codeBlocks has the memory of the code objects that were last checked.
	copies     [witnesses]*native.Snapshot
	codeBlocks []native.Addr
}

func (p *Process) newReader(share bool) *reader {
	c := &reader{
		Process: p, share: share, otherStacks: map[int]native.Range{},
		memory: native.NewSnapshot(p.Space, threadBlocks), unwinder: native.NewUnwinder(p.Space),
	}
	if p.Python != nil {
		c.chains = p.Python.NewReader()
	}
	return c
}

// endSharing returns the shared code objects that have been replaced since they were read.
func (c *reader) endSharing() map[*cpython.Code]bool {
	c.share = false
	if c.chains == nil {
		return nil
	}
	c.memory.Reset()
	return c.chains.Replaced(c.memory)
}

// readOnce keeps a paused thread only for as long as copying takes, and never past stopBudget.
// If the copy was not enough, the next reading copies in bulk all that this reading wanted.
func (c *reader) readOnce(tid, id int, effort native.Effort, careful bool) (*Thread, error) {
	r := &reading{thread: &Thread{Thread: native.Thread{TID: tid}, InnerID: id, careful: careful}}
	again := false
	before := c.previous
	switch {
	case before == nil || before.TID != tid:
	case before.partial():
		again = true
		r.stopped = &before.Thread
	case before.moved:
		r.stopped = before.stopped // going back to sleep after a stop counts as a move
	}
	if again || c.prefetched {
		c.memory.Again()
	} else {
		c.memory.Reset()
	}
	c.prefetched = false
	c.previous = r
	err := c.Target.Observe(tid, effort, func(thread native.Thread) {
		r.Thread = thread
		r.Order = c.readings.Add(1)
		switch {
		case c.runningOnly && thread.State != native.Running:
		case thread.Paused:
			c.copyInStop(r, stopBudget)
		default:
			r.keepRegisters(r.stopped, c.Info.Arch)
			c.copyState(r.thread)
			c.interpret(r.thread, true)
			c.readLocals(r.thread)
		}
	})
	r.moved = errors.Is(err, native.ErrMoved)
	if err == nil && r.copied {
		c.decode(r)
	}
	return r.thread, err
}

// lacksState reports whether a thread runs Python, in a version that can be read, and no thread state was found for it.
func (c *reader) lacksState(got *Thread) bool { return c.Python != nil && got.lacksState() }

// interpret makes one stack of the C stack and the chains. A thorough reading may need further memory.
func (c *reader) interpret(got *Thread, thorough bool) {
	c.unwind(got)
	if !thorough {
		return
	}
	if c.mayHaveBorrowed(got) {
		c.reassignStates(got)
	}
	if c.keepCodes && got.Paused { // a sample is not worth another stop
		c.memory.Confine(func() { c.lookBehindTornRecord(got) })
	} else {
		c.lookBehindTornRecord(got)
	}
}

// copyState takes all that will change once the thread runs again.
func (c *reader) copyState(got *Thread) {
	if got.State == native.Exited {
		return
	}
	got.Ident = c.identOf(c.memory, &got.Thread, got.InnerID)
	if sp, known := c.Info.Arch.SP(&got.Regs); known {
		c.memory.CopyStack(c.Space.LiveStack(sp, got.Ident))
	}
	c.memory.Copy(c.otherStacks[got.TID])
	c.readChains(got)
}

func (c *reader) readChains(got *Thread) {
	for _, state := range c.states.Load().byIdent[got.Ident] {
		if !c.isCurrent(state.NativeID, got.InnerID, got.TID) {
			continue
		}
		mayShare := c.keepCodes || c.share && got.State != native.Running
		c.chains.Share = mayShare && !got.careful
		chain, err := c.chains.Chain(c.memory, state)
		if errors.Is(err, cpython.ErrStale) {
			continue
		}
		// A truncated core loses the C stacks first, as they come last.
		_, isUnreadable := errors.AsType[native.UnreadableError](err)
		inCore := got.State == ""
		if isUnreadable && inCore {
			if salvaged := c.chains.Salvage(c.memory, state); len(salvaged.Frames) > len(chain.Frames) {
				chain = salvaged
				got.Unsure = "its C stack is not in the core, so generators are missing from its Python frames"
			}
		}
		got.States = append(got.States, state)
		got.Chains = append(got.Chains, chain)
		if err != nil {
			got.chainErr = err
		}
	}
	c.readGIL(got)
}

// lookBehindTornRecord is for a thread caught in the eval function itself, between
// two stores that belong together. The frames of the eval calls further out still hold.
func (c *reader) lookBehindTornRecord(got *Thread) {
	frames := got.Stack.Frames
	if !got.Torn() || len(got.Chains) != 1 || got.Unsure != "" {
		return
	}
	first := slices.IndexFunc(frames, isAnchored)
	if first < 0 || !frames[first].Interrupted {
		return
	}
	var chain cpython.Chain
	if next := slices.IndexFunc(frames[first+1:], isAnchored); next >= 0 {
		extent := native.Range{Start: frames[first].SP, End: frames[first].CFA}
		nextEval := frames[first+1+next]
		chain, _ = c.chains.ChainBehind(c.memory, got.States[0], extent, uint64(nextEval.CFA-extent.End))
	}
	got.Chains[0] = chain
	got.Merged = merge.Merge(got.Stack, got.Chains, c.memory)
	got.Unsure = "it was caught as a Python call began or ended, so its innermost frames may be missing"
}
