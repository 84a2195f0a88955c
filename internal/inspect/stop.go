package inspect

import (
	"slices"
	"time"

	"github.com/pystackx/pystackx/native"
)

// stopBudget is how long one thread may be kept waiting while its memory is copied.
const stopBudget = 10 * time.Millisecond

// A reading is a capture, and how the stop that it was copied in went.
type reading struct {
	*capture
	copied bool
	// cut is set if the time ran out before the chains had been followed to their ends, and overran if it ran out at all.
	cut, overran bool
	// late is set if the frames took memory that was read after the stop, and lacksLocals if the variables would have.
	late, lacksLocals bool
}

func (r *reading) partial() bool { return r.late || r.lacksLocals }

// copyInStop is all that is done while a thread is kept waiting: copying, and following pointers to learn what to copy.
func (c *capturer) copyInStop(r *reading, budget time.Duration) {
	c.memory.Limit(budget, time.Now)
	c.copyState(r.capture)
	r.copied, r.cut = true, c.memory.Refusals() > 0
	if d := c.python.threads.Load(); r.careful && len(d.all) > len(d.byIdent) && len(d.all) <= maxBorrowable {
		c.reader.Share = false
		for _, state := range d.all { // it may be running any of them
			_, _ = c.reader.Chain(c.memory, state)
			c.python.runtime.GIL(c.memory, state)
		}
	}
	c.copyLocals(r.capture)
	r.overran = c.memory.Refusals() > 0
}

// decode does the rest, once the thread runs again.
func (c *capturer) decode(r *reading) {
	c.memory.Seal()
	if r.cut {
		c.rereadChains(r.capture)
	}
	c.interpret(r.capture, r.careful)
	r.late = c.memory.Missed() || r.cut && r.chainErr != nil // what it lacks may have been unmapped since
	c.noteOtherStack(r)
	if !r.late {
		c.formatLocals(r)
	}
	if r.partial() {
		c.copyLocals(r.capture) // shows the next stop what to copy
	}
}

func (c *capturer) rereadChains(got *capture) {
	got.states, got.chains, got.chainErr, got.unsure, got.reassigned = nil, nil, nil, "", false
	if got.State != native.Exited {
		got.ident = c.identOf(c.memory, &got.Thread, got.id)
		c.readChains(got)
	}
}

// noteOtherStack has later stops also copy the stack behind a signal's or a coroutine's, with room for it to grow.
func (c *capturer) noteOtherStack(r *reading) {
	const margin, largest, mostThreads = 16 << 10, 256 << 10, 1 << 10
	if !r.late || len(r.stack.Frames) == 0 {
		return
	}
	if len(c.otherStacks) >= mostThreads {
		clear(c.otherStacks)
	}
	inUse := c.space.LiveStack(r.stack.Frames[0].SP, r.ident)
	if i := slices.IndexFunc(r.stack.Frames, func(f native.Frame) bool { return f.SP != 0 && !inUse.Contains(f.SP) }); i >= 0 {
		sp := r.stack.Frames[i].SP
		mapping, _ := c.space.MappingFrom(sp)
		c.otherStacks[r.TID] = native.Range{Start: max(sp-margin, mapping.Start), End: min(c.space.LiveStack(sp, r.ident).End, sp+largest)}
	}
}

// keepRegisters gives a sleeping thread the registers from a stop that was too short for its stack, if it lies where it did.
func (r *reading) keepRegisters(stopped *native.Thread) {
	const mostRegisters = 64
	if r.State == native.Running || stopped.State != r.State {
		return
	}
	for number := range mostRegisters {
		now, known := r.Regs.Get(number)
		if then, _ := stopped.Regs.Get(number); known && now != then {
			return
		}
	}
	r.Regs, r.Pointer = stopped.Regs, stopped.Pointer
}

// settleForPartial is for a thread that no stop was long enough to copy. What was read
// afterwards is kept, and marked, if it fits what was copied. Otherwise only the copy counts.
func (c *capturer) settleForPartial(r *reading) *capture {
	if r.late {
		fits := !r.torn() && !r.hasGap()
		r.unsure = "its stack could not be copied in one short stop, so its outer frames were read as it ran on"
		if !fits {
			c.memory.Confine(func() {
				c.rereadChains(r.capture)
				c.interpret(r.capture, true)
			})
			r.unsure = "its stack could not be copied in one short stop, so frames may be missing"
		}
		c.formatLocals(r)
	}
	if r.lacksLocals {
		c.warnf("thread %d was let go after %v, before all its variables had been copied", r.TID, stopBudget)
	}
	return c.settle(r.capture)
}
