package live

import (
	"errors"
	"time"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/ptrace"
	"github.com/pystackx/pystackx/native/internal/resume"
)

// wakePatience is how long a dump waits for a thread that wakes too often to be read asleep, and may be stopped only once awake.
const wakePatience = 2 * time.Millisecond

// Observe calls read while the thread is still, and stops it only if it must, and only where that is known to be safe.
// A stopped thread is let go after 18 ms, even if read has not returned.
func (p *Process) Observe(tid int, effort native.Effort, read func(native.Thread)) error {
	if thread, held := p.held.get(tid); held {
		read(thread)
		_, held = p.held.get(tid)
		if !held {
			return native.ErrMoved
		}
		return nil
	}
	runs := p.tasks.Thread(tid).WatchRuns()
	defer runs.Close()
	thread, err := p.peek(tid)
	for start := time.Now(); err == nil && p.wakesSoon(thread, effort) && time.Since(start) < wakePatience; {
		p.habits.update(tid, func(h *habits) { h.napped = time.Now() })
		ptrace.Pause(20 * time.Microsecond)
		runs.Mark()
		thread, err = p.peek(tid)
	}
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
	_, located := ptrace.Arch.SP(&thread.Regs)
	callIsHidden := !located && thread.State == native.Sleeping
	if callIsHidden && thread.Unstoppable == nil && !p.handsOff {
		p.noteHiddenCall(thread.TID)
	}
	transfers := resume.InTransfer(thread)
	finished := uint64(0)
	if transfers {
		p.noteTransfer(thread.TID, runs)
		finished = p.finishedTransfers(thread.TID)
	}
	read(thread)
	if thread.State == native.Running {
		return native.ErrMoved
	}
	if runs.Ran() && (!transfers || !p.stillTransfers(thread, finished)) {
		return native.ErrMoved
	}
	return nil
}

// stillTransfers reports whether a thread that has run is yet in the same call, in which its stack cannot change.
func (p *Process) stillTransfers(before native.Thread, finished uint64) bool {
	now, err := p.peek(before.TID)
	for start := time.Now(); err == nil && now.State == native.Running && time.Since(start) < wakePatience; {
		now, err = p.peek(before.TID)
	}
	return resume.InTransfer(now) && *now.Syscall == *before.Syscall && now.Regs == before.Regs &&
		p.finishedTransfers(before.TID) == finished
}

// finishedTransfers leaves out the bytes, which rise during a call.
func (p *Process) finishedTransfers(tid int) uint64 {
	counts, _ := p.tasks.Thread(tid).IO()
	return counts.Reads + counts.Writes
}

func (p *Process) noteTransfer(tid int, runs *procfs.RunCounter) {
	if p.handsOff {
		return
	}
	// A thread that keeps the GIL during a transfer would pass for running Python code.
	keepsGIL := p.isInInterpreter(tid) && !runs.Ran()
	p.habits.update(tid, func(h *habits) {
		h.transferred = time.Now()
		h.caught = h.caught || keepsGIL
	})
}

func (p *Process) transfersLately(tid int) (lately bool) {
	p.habits.update(tid, func(h *habits) { lately = h.transfersLately(time.Now()) })
	return lately
}

// wakesSoon is true of a thread that sleeps in a call which a stop would cut, but will soon wake by itself.
func (p *Process) wakesSoon(t native.Thread, effort native.Effort) bool {
	mustBeStopped := effort == native.Firmly && !p.handsOff
	return mustBeStopped && t.State == native.Sleeping && !resume.InTransfer(t) && !resume.StopsUnseen(t)
}

func (p *Process) wantsStop(t native.Thread, effort native.Effort) bool {
	_, located := ptrace.Arch.SP(&t.Regs)
	switch t.State {
	case native.Running:
		return true
	case native.Stopped:
		return effort != native.Gently || !located
	case native.Uninterruptible:
		return effort == native.Firmly && resume.StopsUnseen(t)
	case native.Sleeping:
		return (effort != native.Gently || !located) && resume.StopsUnseen(t)
	}
	return false
}
