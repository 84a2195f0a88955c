package capture

import (
	"slices"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// stopBudget is how long one thread may be kept waiting while its memory is copied.
const stopBudget = 10 * time.Millisecond

// thread lets a reading embed a [Thread], which has a field of that name itself.
type thread = Thread

// A reading is one attempt at a thread, with what became of the stop in which the thread was copied.
type reading struct {
	*thread
	copied bool
	// cut is set if the time ran out before the chains had been followed to their ends, and overran if time ran out at all.
	cut, overran bool
	// late is set if the frames took memory that was read after the stop, and lacksLocals if the variables would have.
	late, lacksLocals bool
	// keptLocals is set if the variables are those of an earlier reading.
	keptLocals bool
	// stopped is the thread as an earlier, too short stop showed it. moved is set if the thread ran during this reading.
	stopped *native.Thread
	moved   bool
}

func (r *reading) partial() bool { return r.late || r.lacksLocals }

// copyInStop is all that is done while a thread is kept waiting: copying, and following pointers to learn what to copy.
func (c *reader) copyInStop(r *reading, budget time.Duration) {
	c.memory.Limit(budget, time.Now)
	c.copyState(r.thread)
	r.copied = true
	r.cut = c.memory.Refusals() > 0
	index := c.states.Load()
	if r.careful && index.mayHaveLender() && len(index.all) <= maxBorrowable {
		c.chains.Share = false
		for _, state := range index.all { // the thread may have borrowed any state
			_, _ = c.chains.Chain(c.memory, state)
			c.Python.GIL(c.memory, state)
		}
	}
	c.copyLocals(r.thread)
	r.overran = c.memory.Refusals() > 0
}

// decode does the rest, once the thread runs again.
func (c *reader) decode(r *reading) {
	c.memory.Seal()
	if r.cut {
		c.rereadChains(r.thread)
	}
	c.interpret(r.thread, r.careful)
	lostUncopiedFrames := r.cut && r.chainErr != nil // their memory may have been unmapped since the stop
	r.late = c.memory.Missed() || lostUncopiedFrames
	c.noteOtherStack(r)
	if !r.late {
		c.formatLocals(r)
	}
	if r.partial() {
		c.copyLocals(r.thread) // shows the next stop what to copy
	}
}

func (c *reader) rereadChains(got *Thread) {
	got.States = nil
	got.Chains = nil
	got.chainErr = nil
	got.Unsure = ""
	got.reassigned = false
	if got.State != native.Exited {
		got.Ident = c.identOf(c.memory, &got.Thread, got.InnerID)
		c.readChains(got)
	}
}

// noteOtherStack is for a thread that runs on a signal stack or a coroutine's stack. It has later stops also copy the
// stack on which the outer frames are, with room for that stack to grow.
func (c *reader) noteOtherStack(r *reading) {
	const margin, largest, mostThreads = 16 << 10, 256 << 10, 1 << 10
	if !r.late || len(r.Stack.Frames) == 0 {
		return
	}
	if len(c.otherStacks) >= mostThreads {
		clear(c.otherStacks)
	}
	inUse := c.Space.LiveStack(r.Stack.Frames[0].SP, r.Ident)
	outside := slices.IndexFunc(r.Stack.Frames, func(f native.Frame) bool { return f.SP != 0 && !inUse.Contains(f.SP) })
	if outside < 0 {
		return
	}
	sp := r.Stack.Frames[outside].SP
	mapping, _ := c.Space.MappingFrom(sp)
	c.otherStacks[r.TID] = native.Range{
		Start: max(sp-margin, mapping.Start),
		End:   min(c.Space.LiveStack(sp, r.Ident).End, sp+largest),
	}
}

// keepRegisters gives a sleeping thread the registers from an earlier stop, which was too short for the thread's stack,
// if the thread still sleeps at the same place.
func (r *reading) keepRegisters(stopped *native.Thread, arch native.Arch) {
	if stopped != nil && sameRegisters(&r.Thread, stopped, arch) {
		r.Regs = stopped.Regs
		r.Pointer = stopped.Pointer
	}
}

// keepLocals is for a sleeper that was stopped only for its registers. The variables that were read while it slept are
// kept, since a stop has no time to read them as fully.
func (r *reading) keepLocals(asleep *Thread) {
	if !r.Paused || !sameFrames(asleep, r.thread) {
		return
	}
	sameInstructions := slices.EqualFunc(asleep.Chains, r.Chains, func(a, b cpython.Chain) bool {
		return len(a.Frames) == 0 || a.Frames[0].Offset() == b.Frames[0].Offset()
	})
	if sameInstructions {
		r.Locals = asleep.Locals
		r.lacksLocals = false
		r.keptLocals = true
	}
}

// sameRegisters compares the few registers that /proc gives of a sleeper with the registers from a stop.
func sameRegisters(asleep, stopped *native.Thread, arch native.Arch) bool {
	const arm64InstructionSize = 4
	if asleep.State == native.Running || stopped.State != asleep.State {
		return false
	}
	pc := pcRegister(arch)
	for number := range pc + 1 {
		now, known := asleep.Regs.Get(number)
		then, _ := stopped.Regs.Get(number)
		// On arm64 a stop shows a thread already stepped back to the call that it will repeat.
		mayRewind := arch == native.ARM64 && number == pc && stopped.Syscall != nil
		rewound := mayRewind && now == then+arm64InstructionSize
		if known && now != then && !rewound {
			return false
		}
	}
	return true
}

// settleForPartial is for a thread that no stop was long enough to copy. What was read
// afterwards is kept, and marked, if it fits what was copied. Otherwise only the copy counts.
func (c *reader) settleForPartial(r *reading) *Thread {
	if r.late {
		fits := !r.Torn() && !r.hasGap()
		r.Unsure = "its stack could not be copied in one short stop, so its outer frames were read as it ran on"
		if !fits {
			c.memory.Confine(func() {
				c.rereadChains(r.thread)
				c.interpret(r.thread, true)
			})
			r.Unsure = "its stack could not be copied in one short stop, so frames may be missing"
		}
		c.formatLocals(r)
	}
	if r.lacksLocals {
		c.Warnings.Addf("thread %d was let go after %v, before all its variables had been copied", r.TID, stopBudget)
	}
	return c.settle(r.thread)
}
