package live

import (
	"errors"
	"time"

	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/native"
)

// How long a dump waits for a better moment to read a thread.
const (
	// turnPatience is for one that has been woken, and has not yet left the call in which it slept.
	turnPatience = 5 * time.Millisecond
	// transferPatience is for one that is running, perhaps still in the transfer in which it was seen.
	transferPatience = 20 * time.Millisecond
	// wakePatience is for one that wakes too often to be read asleep, and may be stopped only once awake.
	wakePatience = 2 * time.Millisecond
)

// Observe calls read while the thread is still, and stops it only if it must. A thread that is asleep in a call which
// a stop would cut is never stopped. One that is stopped is let go after 18 ms, even if read has not returned.
func (p *Process) Observe(tid int, effort native.Effort, read func(native.Thread)) error {
	if thread, held := p.held.get(tid); held {
		read(thread)
		if _, held = p.held.get(tid); !held {
			return native.ErrMoved
		}
		return nil
	}
	runs := p.tasks.Thread(tid).WatchRuns()
	defer runs.Close()
	thread, err := p.approach(tid, effort, &runs)
	if err != nil {
		return err
	}
	if !p.handsOff && p.wantsStop(thread, effort) {
		switch err := p.stopAndRead(tid, effort, read); {
		case err == nil, errors.Is(err, native.ErrGone):
			return err
		case errors.Is(err, errOverrun):
			return native.ErrMoved
		default:
			runs.Mark()
			if thread, err = p.afterFailedStop(tid, err); err != nil {
				return err
			}
		}
	}
	return p.readInPlace(thread, &runs, read)
}

func (p *Process) afterFailedStop(tid int, failure error) (native.Thread, error) {
	thread, err := p.peek(tid)
	if !errors.Is(failure, native.ErrMoved) {
		thread.Unstoppable = failure
	}
	return thread, err
}

func (p *Process) readInPlace(thread native.Thread, runs *procfs.RunCounter, read func(native.Thread)) error {
	if _, located := hostArch.SP(&thread.Regs); !located && thread.State == native.Sleeping && thread.Unstoppable == nil &&
		!p.handsOff {
		p.noteHiddenCall(thread.TID)
	}
	transfers, finished := inTransfer(thread), uint64(0)
	if transfers {
		p.transferring.Store(thread.TID, true)
		p.seen.look(thread.TID)
		finished = p.finishedTransfers(thread.TID)
	}
	read(thread)
	if thread.State == native.Running || runs.Ran() && (!transfers || !p.stillTransfers(thread, finished)) {
		return native.ErrMoved
	}
	return nil
}

func inTransfer(t native.Thread) bool { return t.Syscall != nil && kindOf(t.Syscall) == transferring }

// stillTransfers reports whether a thread that has run is yet in the same call, in which its stack cannot change.
func (p *Process) stillTransfers(before native.Thread, finished uint64) bool {
	now, err := p.peek(before.TID)
	for start := time.Now(); err == nil && now.State == native.Running && time.Since(start) < wakePatience; {
		now, err = p.peek(before.TID)
	}
	return inTransfer(now) && *now.Syscall == *before.Syscall && now.Regs == before.Regs &&
		p.finishedTransfers(before.TID) == finished
}

// finishedTransfers leaves out the bytes, which rise during a call.
func (p *Process) finishedTransfers(tid int) uint64 {
	counts, _ := p.tasks.Thread(tid).IO()
	return counts.Reads + counts.Writes
}

// approach peeks at a thread, and in a dump waits a little if stopping it now could cut a call that began long ago.
func (p *Process) approach(tid int, effort native.Effort, runs *procfs.RunCounter) (native.Thread, error) {
	thread, err := p.peek(tid)
	for start := time.Now(); err == nil && !p.sampling && !p.handsOff &&
		p.isWorthWaiting(thread, effort, runs, time.Since(start)); {
		pause(20 * time.Microsecond)
		if thread, err = p.peek(tid); thread.State != native.Running {
			runs.Mark()
			thread, err = p.peek(tid)
		}
	}
	if !inTransfer(thread) {
		p.transferring.Delete(tid)
	}
	return thread, err
}

func (p *Process) isWorthWaiting(t native.Thread, effort native.Effort, runs *procfs.RunCounter, waited time.Duration) bool {
	if t.State != native.Running {
		return effort == native.Firmly && waited < wakePatience && t.State == native.Sleeping &&
			!inTransfer(t) && !p.stopsUnseen(t)
	}
	if _, seen := p.transferring.Load(t.TID); seen {
		return waited < transferPatience
	}
	return waited < turnPatience && runs.AwaitsProcessor()
}

func (p *Process) wantsStop(t native.Thread, effort native.Effort) bool {
	_, located := hostArch.SP(&t.Regs)
	switch t.State {
	case native.Running:
		return true
	case native.Stopped:
		return effort != native.Gently || !located
	case native.Uninterruptible:
		return effort == native.Firmly && p.stopsUnseen(t)
	case native.Sleeping:
		return (effort != native.Gently || !located) && p.stopsUnseen(t)
	}
	return false
}
