package inspect

import (
	"errors"
	"iter"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

const threadBlocks = 64 << 10

// A capturer reads threads, one after another, with the same buffers and caches.
type capturer struct {
	*inspection
	memory   *native.Snapshot
	unwinder *native.Unwinder
	reader   *cpython.Reader
	frames   []native.Frame
	// share lets sleeping threads share code objects, which saves a third of their reads.
	share bool
	// These are for sampling: running threads share them too, and sleeping threads are not read.
	keepCodes, runningOnly bool
	// rehearsed says that memory holds the blocks that the next reading is likely to want.
	rehearsed bool
	// otherStacks has, by thread, where unwinding last went on after it left the stack that was in use.
	otherStacks map[int]native.Range
	// previous is the last reading of a single thread.
	previous *reading
}

func (in *inspection) captureAll(tids []int, process *report.Process) (captures []*capture) {
	if in.HoldAll != nil {
		captures = in.captureTogether(tids, process)
	} else {
		process.Collecting = in.collecting()
		captures = in.captureSingly(tids)
		in.tasks = in.readTasks(in.findGreenlets())
	}
	// A list that merely changed under us has cost nothing, unless a thread went without its state.
	if d := in.python.threads.Load(); d.damaged || d.err != nil && slices.ContainsFunc(captures, (*capture).lacksState) {
		in.warnf("%v", d.err)
	}
	return slices.DeleteFunc(captures, func(c *capture) bool { return c == nil })
}

func (in *inspection) collecting() bool {
	return in.python.readable && in.python.runtime.Collecting(in.space)
}

// captureSingly gives nil for a thread that has exited.
func (in *inspection) captureSingly(tids []int) []*capture {
	captures := make([]*capture, len(tids))
	inParallel(len(tids), in.workersFor(len(tids)), func(indexes iter.Seq[int]) {
		c := in.newCapturer(len(tids) > 1)
		var own []int
		for i := range indexes {
			captures[i], own = c.guardedCapture(tids[i]), append(own, i)
		}
		replaced := c.endSharing()
		for _, i := range own {
			if captures[i].uses(replaced) {
				captures[i] = c.guardedCapture(tids[i])
			}
		}
	})
	return captures
}

func (in *inspection) newCapturer(share bool) *capturer {
	c := &capturer{
		inspection: in, share: share, otherStacks: map[int]native.Range{},
		memory: native.NewSnapshot(in.space, threadBlocks), unwinder: native.NewUnwinder(in.space),
	}
	if in.python.readable {
		c.reader = in.python.runtime.NewReader()
	}
	return c
}

func (c *capturer) guardedCapture(tid int) (got *capture) {
	if err := guard(func() { got = c.capture(tid) }); err != nil {
		c.warnf("thread %d: %v", tid, err)
		return &capture{Thread: native.Thread{TID: tid}, unsure: "it could not be read"}
	}
	return got
}

func (c *capturer) endSharing() map[*cpython.Code]bool {
	c.share = false
	if c.reader == nil {
		return nil
	}
	c.memory.Reset()
	return c.reader.Replaced(c.memory)
}

// readOnce keeps a paused thread only for as long as copying takes, and never past stopBudget.
// If that was not enough, memory has Missed, and the next reading copies in bulk what this one wanted.
func (c *capturer) readOnce(tid, id int, effort native.Effort, careful bool) (*capture, error) {
	r, before := &reading{capture: &capture{Thread: native.Thread{TID: tid}, id: id, careful: careful}}, c.previous
	again := before != nil && before.TID == tid && before.partial()
	if again || c.rehearsed {
		c.memory.Again()
	} else {
		c.memory.Reset()
	}
	c.rehearsed, c.previous = false, r
	err := c.target.Observe(tid, effort, func(thread native.Thread) {
		r.Thread, r.order = thread, c.captured.Add(1)
		switch {
		case c.runningOnly && thread.State != native.Running:
		case thread.Paused:
			c.copyInStop(r, stopBudget)
		default:
			if again {
				r.keepRegisters(&before.Thread)
			}
			c.copyState(r.capture)
			c.interpret(r.capture, true)
			c.readLocals(r.capture)
		}
	})
	if err == nil && r.copied {
		c.decode(r)
	}
	return r.capture, err
}

// interpret makes one stack of the C stack and the chains. Being thorough may take memory beyond those.
func (c *capturer) interpret(got *capture, thorough bool) {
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
func (c *capturer) copyState(got *capture) {
	if got.State == native.Exited {
		return
	}
	got.ident = c.identOf(c.memory, &got.Thread, got.id)
	if sp, known := c.info.Arch.SP(&got.Regs); known {
		c.memory.CopyStack(c.space.LiveStack(sp, got.ident))
	}
	c.memory.Copy(c.otherStacks[got.TID])
	c.readChains(got)
}

func (c *capturer) readChains(got *capture) {
	for _, state := range c.python.threads.Load().byIdent[got.ident] {
		if !c.isCurrent(state.NativeID, got.id, got.TID) {
			continue
		}
		c.reader.Share = (c.keepCodes || c.share && got.State != native.Running) && !got.careful
		chain, err := c.reader.Chain(c.memory, state)
		if errors.Is(err, cpython.ErrStale) {
			continue
		}
		// A truncated core loses the C stacks first, as they come last.
		if _, lost := errors.AsType[native.UnreadableError](err); lost && got.State == "" {
			if salvaged := c.reader.Salvage(c.memory, state); len(salvaged.Frames) > len(chain.Frames) {
				chain, got.unsure = salvaged, "its C stack is not in the core, so generators are missing from its Python frames"
			}
		}
		got.states, got.chains = append(got.states, state), append(got.chains, chain)
		if err != nil {
			got.chainErr = err
		}
	}
	c.readGIL(got)
}

// lookBehindTornRecord is for a thread caught in the eval function itself, between
// two stores that belong together. The frames of the eval calls further out still hold.
func (c *capturer) lookBehindTornRecord(got *capture) {
	frames := got.stack.Frames
	if !got.torn() || len(got.chains) != 1 || got.unsure != "" {
		return
	}
	first := slices.IndexFunc(frames, func(f native.Frame) bool { return f.Anchored })
	if first < 0 || !frames[first].Interrupted {
		return
	}
	var chain cpython.Chain
	if next := slices.IndexFunc(frames[first+1:], func(f native.Frame) bool { return f.Anchored }); next >= 0 {
		extent := native.Range{Start: frames[first].SP, End: frames[first].CFA}
		chain, _ = c.reader.ChainBehind(c.memory, got.states[0], extent, uint64(frames[first+1+next].CFA-extent.End))
	}
	got.chains[0] = chain
	got.merged = merge.Merge(got.stack, got.chains, c.memory)
	got.unsure = "it was caught as a Python call began or ended, so its innermost frames may be missing"
}
