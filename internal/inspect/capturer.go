package inspect

import (
	"errors"
	"iter"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/report"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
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
}

func (in *inspection) captureAll(tids []int, process *report.Process) []*capture {
	if in.HoldAll != nil {
		for _, module := range in.space.Modules() {
			_ = guard(func() { module.Bias() }) // opens its file now, not while all stand still
		}
		defer in.HoldAll()()
		if now, err := in.target.Threads(); err == nil && in.Thread == "" {
			tids = now
		}
		in.refresh()
	}
	if in.python.readable {
		process.Collecting = in.python.runtime.Collecting(in.space)
	}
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
	in.tasks = in.readTasks()
	// A list that merely changed under us has cost nothing, unless a thread went without its state.
	if d := in.python.threads.Load(); d.damaged || d.err != nil && slices.ContainsFunc(captures, (*capture).lacksState) {
		in.warnf("%v", d.err)
	}
	return slices.DeleteFunc(captures, func(c *capture) bool { return c == nil })
}

func (in *inspection) newCapturer(share bool) *capturer {
	c := &capturer{inspection: in, share: share, memory: native.NewSnapshot(in.space, threadBlocks), unwinder: native.NewUnwinder(in.space)}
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
	if c.share = false; c.reader == nil {
		return nil
	}
	c.memory.Reset()
	return c.reader.Replaced(c.memory)
}

// readOnce keeps a paused thread only for as long as copying takes, unless inPlace is set.
func (c *capturer) readOnce(tid, id int, effort native.Effort, inPlace bool) (*capture, error) {
	got := &capture{id: id, careful: inPlace}
	if c.rehearsed {
		c.memory.Again()
	} else {
		c.memory.Reset()
	}
	c.rehearsed = false
	err := c.target.Observe(tid, effort, func(thread native.Thread) {
		got.Thread, got.order = thread, c.captured.Add(1)
		if c.runningOnly && thread.State != native.Running {
			inPlace = true
			return
		}
		c.copyState(got)
		if inPlace = inPlace || !thread.Paused; inPlace {
			c.unwind(got)
			if c.mayHaveBorrowed(got) {
				c.reassignStates(got)
			}
			c.lookBehindTornRecord(got)
		}
		c.readLocals(got)
	})
	if err == nil && !inPlace {
		c.memory.Seal()
		c.unwind(got)
	}
	return got, err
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
