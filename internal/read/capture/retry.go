package capture

import (
	"errors"
	"slices"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
)

const (
	maxAttempts = 12
	// maxElusiveAttempts is for a thread that has always gone back to sleep before it could be stopped, which costs it
	// nothing. One that shares our processor can keep that up for tens of milliseconds.
	maxElusiveAttempts = 128
	// gentleAttempts is how often a thread may wake during a reading before it is stopped.
	gentleAttempts = 4
	// A thread's attempts end after this, which keeps one that cannot be stopped under a second.
	retryWindow = 300 * time.Millisecond
	// maxOverruns is how many stops may use all their time. The second knows what to copy; the rest are for a busy machine.
	maxOverruns = 4
)

// read reads a thread until the reading holds together. It returns nil for one that has exited.
func (c *reader) read(tid int) (result *Thread) {
	id := c.Target.Identify(tid)
	started := time.Now()
	effort := native.Gently
	overruns := 0
	var careful, refreshed, hadRegisters, everPaused bool
	defer func() {
		if result != nil {
			result.EverPaused = everPaused
		}
	}()
	var previous, asleep *Thread
	var wholeStack *reading // the last that lacked only variables
	for attempt := 1; ; attempt++ {
		c.prefetched = attempt > 1 && c.previous.copied
		got, err := c.readOnce(tid, id, effort, careful)
		r := c.previous
		everPaused = everPaused || got.Paused
		if err == nil && asleep != nil {
			r.keepLocals(asleep)
		}
		if r.overran {
			overruns++
		}
		if r.lacksLocals && !r.Torn() {
			wholeStack = r
		}
		// A stack that is merely slow to read still gets its second and third attempts.
		last := attempt >= maxAttempts || time.Since(started) > retryWindow && (attempt > 2 || got.Unstoppable != nil)
		switch {
		case errors.Is(err, native.ErrGone):
			return nil
		case err != nil && !errors.Is(err, native.ErrMoved):
			return c.unreadable(tid, id, err)
		case got.isUnsafeToStop():
			return c.readUnsafe(got)
		case (err != nil || r.late) && wholeStack != nil && (last || overruns >= maxOverruns):
			return c.settleForPartial(wholeStack)
		case err != nil && got.Paused && attempt < maxAttempts:
			// We lost the processor during the stop, and the thread was let go.
		case err != nil && attempt >= maxAttempts && !everPaused && got.Unstoppable == nil &&
			attempt < maxElusiveAttempts && time.Since(started) < retryWindow:
			time.Sleep(time.Duration(attempt) * time.Microsecond) // to fall out of step with it
		case err != nil:
			agreed := got.Unstoppable != nil && sameFrames(previous, got)
			stopTried := effort == native.Firmly || got.Unstoppable != nil || attempt >= maxAttempts
			if last && stopTried || agreed && attempt > gentleAttempts {
				return c.settleForMoving(got, agreed)
			}
			previous = got
			if last || attempt >= gentleAttempts {
				effort = native.Firmly
			}
		case r.partial() && (last || overruns >= maxOverruns):
			return c.settleForPartial(r)
		case r.partial() && effort == native.ForRegisters:
			effort, hadRegisters = native.Gently, true // now that they are known, it can be read asleep
		case r.partial():
			careful = true
			if got.Torn() || got.hasGap() {
				c.refresh()
			}
		case !careful && !got.reassigned && c.mayHaveBorrowed(got):
			careful = true
		case last && (careful || !got.Paused || !got.Torn()):
			return c.settle(got)
		case effort == native.Gently && !got.Paused && got.State != "" && !hadRegisters && c.wantsRegisters(got):
			effort = native.ForRegisters
			asleep = got
		case got.State == native.Running && got.Torn():
			careful = true
			c.refresh()
			time.Sleep(time.Duration(attempt) * 20 * time.Microsecond) // for it to get past the spot
		case !refreshed && got.State != "" && (got.Torn() || got.hasGap() || c.lacksState(got)):
			refreshed = true
			careful = got.Torn()
			if !c.refresh() && !careful {
				return c.settle(got)
			}
		case got.State == native.Running && c.lacksState(got) && c.refresh():
		default:
			return c.settle(got)
		}
	}
}

// wantsRegisters is true if they would spare a guess, or may hold variables.
func (c *reader) wantsRegisters(got *Thread) bool {
	return got.Stack.WantsRegisters || c.config.Locals != nil && c.runsOwnCode(got)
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

// sameFrames lets the innermost frame move on within its function.
func sameFrames(a, b *Thread) bool {
	if a == nil || a.chainErr != nil || b.chainErr != nil {
		return false
	}
	return slices.EqualFunc(a.Chains, b.Chains, func(x, y cpython.Chain) bool {
		return slices.EqualFunc(x.Frames, y.Frames, func(f, g cpython.Frame) bool {
			return f.Addr == g.Addr && f.Code.Name == g.Code.Name && f.Code.File == g.Code.File &&
				(f.Addr == x.Frames[0].Addr || f.Line() == g.Line())
		})
	})
}
