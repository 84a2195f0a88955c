package live

import (
	"cmp"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
)

const (
	stopDeadline = 500 * time.Millisecond
	// A thread on another processor stops within this; sleeping would take longer.
	stopSpin = 60 * time.Microsecond
	// After this, a thread that has not stopped is checked for being stuck in the kernel.
	stopPatience = 5 * time.Millisecond
	longestStop  = 18 * time.Millisecond
)

var (
	errNeverStopped = errors.New("it did not stop in time")
	errOverrun      = errors.New("it was let go before it had been read")
)

// A stop is one seized thread. Its methods run on the tracer's thread.
type stop struct {
	before  native.Thread // as seen through /proc
	thread  native.Thread
	signal  unix.Signal
	stopped bool
	// attached: the stop is left for the tree to find, like any other.
	attached bool
	children *brood
	// resumed is the call that the stop has cut, if it will go on.
	resumed *resumption
}

// seize interrupts a thread, if that is safe. It returns [native.ErrMoved] if the thread no longer needs a stop.
func (p *Process) seize(tid int, effort native.Effort) (*stop, error) {
	before, children, err := p.awaitSafeMoment(tid, effort)
	if err != nil {
		return nil, err
	}
	if p.attached && ptrace(unix.PTRACE_INTERRUPT, tid, 0) == nil {
		return &stop{before: before, attached: true}, nil
	}
	if err := ptrace(unix.PTRACE_SEIZE, tid, unix.PTRACE_O_TRACESYSGOOD); err != nil {
		if errors.Is(err, unix.ESRCH) || !p.exists(tid) {
			return nil, native.ErrGone
		}
		return nil, p.explainSeizeFailure(tid, err)
	}
	// If this fails the thread is exiting, which the wait will find.
	_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0)
	return &stop{before: before, children: children}, nil
}

// await waits for the stop that was asked for at a time.
func (p *Process) await(s *stop, asked time.Time) error {
	for tid := s.before.TID; ; {
		event, stopped, err := pollStop(tid)
		if err != nil {
			return err
		}
		if stopped {
			return cmp.Or(p.noteStop(s, event), p.checkNewborn(s.children))
		}
		waited := time.Since(asked)
		if waited > stopPatience {
			// Such a thread runs no more of its program until it is released, so it is as good as stopped.
			// One in a transfer is waited for, since the interrupt will cut that short even after a release.
			s.thread, err = p.peek(tid)
			if err != nil || s.thread.State == native.Uninterruptible && !inTransfer(s.thread) ||
				s.thread.State == native.Exited {
				return err
			}
		}
		if waited > stopDeadline && s.thread.State == native.Uninterruptible {
			p.warnings.addCall(tid, s.thread.Syscall.Name, "is stuck in the kernel, and may end early")
			return nil
		}
		if waited > stopDeadline {
			return errNeverStopped
		}
		if waited > stopSpin {
			pause(min(waited/4, 200*time.Microsecond))
		}
	}
}

func (p *Process) noteStop(s *stop, event childEvent) error {
	tid := s.before.TID
	s.stopped = true
	s.signal = event.signal()
	thread, regs, err := stoppedThread(tid)
	if errors.Is(err, unix.ESRCH) {
		return native.ErrGone
	} else if err != nil {
		return err
	}
	thread.State = s.before.State
	if thread.State == native.Running && thread.Syscall != nil {
		thread.State = native.Sleeping
	}
	s.thread = thread
	// A tree sees to the call when it finds the stop. This is done now, in case pystackx is killed before the release.
	if !s.attached && thread.State != native.Stopped && cutsOnlyWhenTraced(tid, event) {
		s.resumed = p.mendCall(tid, regs)
	}
	return nil
}

// mendCall is for a thread that has begun a call in the instant between the last look and the interrupt.
// So short a wait needs no account taken of it in a time-out.
func (p *Process) mendCall(tid int, regs *registerSet) *resumption {
	c := cutCall(tid, regs)
	if c == nil {
		return nil
	}
	r, err := mender{tid: tid, regs: regs}.mend(c)
	if err != nil {
		p.warnings.addCall(tid, c.Name, err.Error())
	}
	p.habits.update(tid, func(h *habits) { h.caught = h.caught || err != nil || r != nil && r.steered })
	return r
}

// cutsOnlyWhenTraced is true of our own stops, and of a signal that an untraced thread would never have noticed.
func cutsOnlyWhenTraced(tid int, event childEvent) bool {
	if signal := event.signal(); signal != 0 {
		return procfs.StatusOf(tid).Discarded().Has(signal)
	}
	return event.status == unix.PTRACE_EVENT_STOP<<8|int32(unix.SIGTRAP)
}

// release hands back the signal that the thread stopped with, which would otherwise be lost.
func (p *Process) release(s *stop) (clean bool) {
	if s.attached {
		return true
	}
	tid := s.before.TID
	if !s.stopped {
		if event, stopped, _ := pollStop(tid); stopped {
			_ = p.noteStop(s, event)
		}
	}
	if s.resumed != nil && s.resumed.steered && s.leadIntoCall() {
		// PTRACE_DETACH would cut the call as a signal does. Ending the tracer lets go of a running thread unseen.
		_ = ptrace(unix.PTRACE_CONT, tid, 0)
	} else {
		clean = s.stopped && ptrace(unix.PTRACE_DETACH, tid, uintptr(s.signal)) == nil
	}
	p.habits.update(tid, func(h *habits) { h.awake.sleeps++ }) // the kernel counts a stop as a sleep
	p.warnOfEnds(s.children)
	return clean
}

// leadIntoCall lets a thread go as far as the start of its resumed call, which is a few instructions away.
func (s *stop) leadIntoCall() (arrived bool) {
	tid := s.before.TID
	for start := time.Now(); s.stopped && ptrace(unix.PTRACE_SYSCALL, tid, uintptr(s.signal)) == nil; {
		var event childEvent
		var err error
		for s.stopped = false; !s.stopped && err == nil && time.Since(start) < stopDeadline; pause(stopSpin) {
			event, s.stopped, err = pollStop(tid)
		}
		s.signal = event.signal()
		if s.stopped && event.status == callStop {
			s.resumed.steer(tid)
			return true
		}
		if s.stopped && !cutsOnlyWhenTraced(tid, event) {
			s.resumed.abandon(tid)
			break
		}
	}
	return false
}

// stopAndRead calls read on the caller's goroutine. So if that blocks, as in a
// page fault on a mount that has stopped answering, the tracer is free to let go.
func (p *Process) stopAndRead(tid int, effort native.Effort, read func(native.Thread)) error {
	if p.sampling {
		return p.whileStopped(tid, effort, func(thread native.Thread) error {
			read(thread)
			return nil
		})
	}
	stopped := make(chan native.Thread, 1)
	done := make(chan struct{})
	outcome := make(chan error, 1)
	go func() {
		outcome <- p.whileStopped(tid, effort, func(thread native.Thread) error {
			stopped <- thread
			select {
			case <-done:
				return nil
			case <-time.After(longestStop):
				return errOverrun
			}
		})
		close(stopped)
	}()
	if thread, isStopped := <-stopped; isStopped {
		func() {
			defer close(done)
			read(thread)
		}()
	}
	return <-outcome
}

func (p *Process) whileStopped(tid int, effort native.Effort, use func(native.Thread) error) (err error) {
	p.tracer.do(func() (clean bool) {
		var s *stop
		if s, err = p.seize(tid, effort); err != nil {
			return true
		}
		defer func() {
			clean = p.release(s)
			if !clean && !p.attached {
				p.held.set(nil) // ending the tracer lets go of these too
			}
		}()
		if err = p.await(s, time.Now()); err == nil {
			err = use(s.thread)
		}
		return
	})
	return err
}

// pause is finer than time.Sleep, whose timers round up to a millisecond.
func pause(d time.Duration) {
	length := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&length, nil)
}
