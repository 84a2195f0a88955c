package capture

import (
	"errors"
	"slices"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
)

// read reads a thread until [choose] is content with a reading. It returns nil for a thread that has exited.
func (c *reader) read(tid int) *Thread {
	id := c.Target.Identify(tid)
	log := attemptLog{started: time.Now()}
	var current plan
	for {
		got, err := c.readOnce(tid, id, current.effort, current.careful)
		if got.isUnsafeToStop() {
			if sampled := c.readFromKernel(tid); sampled != nil {
				return sampled
			}
		}
		latest := c.previous
		log.add(latest, err)
		seen := c.symptomsOf(latest, err, log.lastMoving)
		chosen := choose(current, log.tally, seen)
		if chosen.action != tryAgain {
			result := c.conclude(chosen.action, &log, seen, err)
			if result != nil {
				result.EverPaused = log.everPaused
			}
			return result
		}

		if seen.moved && !seen.paused {
			log.lastMoving = got
		}
		if chosen.next.effort == native.ForRegisters && current.effort != native.ForRegisters {
			log.asleep = got
		}
		if chosen.refresh {
			c.refresh()
		}
		time.Sleep(chosen.delay)
		c.prefetched = latest.copied
		current = chosen.next
	}
}

// An attemptLog keeps the readings of one thread that a later attempt may need.
type attemptLog struct {
	tally
	started time.Time
	// wholeStack is the last reading that lacked only variables.
	wholeStack *reading
	// lastMoving is the last reading during which the thread ran.
	lastMoving *Thread
	// asleep is the reading that asked for a stop to get the registers.
	asleep *Thread
}

func (l *attemptLog) add(latest *reading, err error) {
	if err == nil && l.asleep != nil {
		latest.keepLocals(l.asleep)
	}
	l.attempts++
	l.elapsed = time.Since(l.started)
	l.everPaused = l.everPaused || latest.Paused
	if latest.overran {
		l.overruns++
	}
	if latest.lacksLocals && !latest.Torn() {
		l.wholeStack = latest
		l.hasWholeStack = true
	}
}

func (c *reader) symptomsOf(latest *reading, err error, lastMoving *Thread) symptoms {
	got := latest.thread
	unstoppable := got.Unstoppable != nil
	return symptoms{
		state:           got.State,
		paused:          got.Paused,
		gone:            errors.Is(err, native.ErrGone),
		failed:          err != nil && !latest.moved,
		moved:           latest.moved,
		unstoppable:     unstoppable,
		unsafe:          got.isUnsafeToStop(),
		repeated:        unstoppable && sameFrames(lastMoving, got),
		late:            latest.late,
		lacksLocals:     latest.lacksLocals,
		torn:            got.Torn(),
		hasGap:          got.hasGap(),
		lacksState:      c.lacksState(got),
		mayHaveBorrowed: !got.reassigned && c.mayHaveBorrowed(got),
		wantsRegisters:  c.wantsRegisters(got),
		canRefresh:      c.canRefresh(),
	}
}

// conclude carries out the action that ends a thread's attempts. err is the last attempt's error.
func (c *reader) conclude(final action, log *attemptLog, seen symptoms, err error) *Thread {
	latest := c.previous
	switch final {
	case reportExit:
		return nil
	case reportFailure:
		return c.unreadable(latest.TID, latest.InnerID, err)
	case readWithoutStop:
		return c.readUnsafe(latest.thread)
	case acceptMoving:
		if !seen.unstoppable {
			if sampled := c.readFromKernel(latest.TID); sampled != nil {
				return sampled
			}
		}
		return c.settleForMoving(latest.thread, seen.repeated)
	case acceptWholeStack:
		return c.settleForPartial(log.wholeStack)
	case acceptPartial:
		return c.settleForPartial(latest)
	default:
		return c.settle(latest.thread)
	}
}

// wantsRegisters reports whether a thread's registers would spare a guess, or may hold variables that were asked for.
func (c *reader) wantsRegisters(got *Thread) bool {
	mayHoldVariables := c.config.Locals != nil && c.runsOwnCode(got)
	return got.Stack.WantsRegisters || mayHoldVariables
}

func (p *Process) unreadable(tid, id int, cause error) *Thread {
	p.Warnings.Addf("thread %d could not be read: %v", tid, cause)
	return &Thread{Thread: native.Thread{TID: tid}, InnerID: id, Unsure: "it could not be read"}
}

// settle says what is wrong with a reading that will get no better.
func (c *reader) settle(got *Thread) *Thread {
	switch {
	case got.Unsure != "":
	case got.chainErr != nil:
		got.Unsure = "its Python frames are damaged, and the outer ones may be missing"
		c.Warnings.Addf("thread %d: %v", got.TID, got.chainErr)
	case got.Merged.Doubt != "":
		got.Unsure = got.Merged.Doubt
	case c.lacksState(got):
		got.Unsure = "it is inside the interpreter, but no thread state was found for it"
	}
	if len(got.Stack.Frames) == native.MaxFrames {
		c.Warnings.Addf("thread %d: only the innermost %d C frames are shown", got.TID, native.MaxFrames)
	}
	return got
}

// settleForMoving is for a thread that never stood still. Its C stack cannot be
// trusted. Its Python frames are kept if two readings in a row agreed on them.
func (c *reader) settleForMoving(got *Thread, agreed bool) *Thread {
	got.Stack = native.Stack{}
	got.Top = 0
	got.State = native.Running
	got.Syscall = nil
	got.Unsure = "it could not be stopped, and changed too quickly to be read"
	if agreed {
		got.Unsure = "it could not be stopped, so its Python frames were read as it ran"
	} else {
		got.Chains = nil
	}
	got.Merged = merge.Merge(got.Stack, got.Chains, c.memory)
	if got.TID == c.Info.PID {
		got.Top, _ = c.Space.StackTop(c.memory, c.Info.StackStart, 0)
	}
	if got.Unstoppable != nil {
		c.Warnings.Addf("thread %d could not be stopped, so it has no C frames: %v", got.TID, got.Unstoppable)
	}
	return got
}

// sameFrames reports whether two readings have the same Python frames. The innermost frame may have moved on within
// its function. a may be nil.
func sameFrames(a, b *Thread) bool {
	if a == nil || a.chainErr != nil || b.chainErr != nil {
		return false
	}
	return slices.EqualFunc(a.Chains, b.Chains, func(x, y cpython.Chain) bool {
		return slices.EqualFunc(x.Frames, y.Frames, func(f, g cpython.Frame) bool {
			sameCall := f.Addr == g.Addr && f.Code.Name == g.Code.Name && f.Code.File == g.Code.File
			isInnermost := f.Addr == x.Frames[0].Addr
			return sameCall && (isInnermost || f.Line() == g.Line())
		})
	})
}
