package live

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/procfs"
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
	// A call that the stop cuts began between these times, by CLOCK_MONOTONIC.
	seen, asked int64
	// unrescued is the registers as they were, if they have been changed to go on with a call.
	unrescued *registerSet
}

func (p *Process) seize(before native.Thread, seen int64) (*stop, error) {
	if p.attached && ptrace(unix.PTRACE_INTERRUPT, before.TID, 0) == nil {
		return &stop{before: before, attached: true}, nil
	}
	if err := ptrace(unix.PTRACE_SEIZE, before.TID, 0); err != nil {
		if errors.Is(err, unix.ESRCH) || !p.exists(before.TID) {
			return nil, native.ErrGone
		}
		return nil, p.explainSeizeFailure(before.TID, err)
	}
	// If this fails the thread is exiting, which the wait will find.
	_ = ptrace(unix.PTRACE_INTERRUPT, before.TID, 0)
	return &stop{before: before, seen: seen, asked: monotonicNow()}, nil
}

// await waits for the stop that was asked for at a time. It calls meanwhile after each look.
func (p *Process) await(s *stop, asked time.Time, meanwhile func()) error {
	for tid := s.before.TID; ; {
		event, stopped, err := pollStop(tid)
		if err != nil {
			return err
		}
		meanwhile()
		if stopped {
			s.stopped, s.signal = true, event.signal()
			return p.readRegisters(s, event)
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

func (p *Process) readRegisters(s *stop, event childEvent) error {
	tid := s.before.TID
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
		r := rescuer{began: func(int) (int64, int64) { return s.seen, s.asked }, warn: p.warnings.addCall, seen: &p.seen}
		if r.rescue(tid, *regs) {
			s.unrescued = regs
		}
	}
	return nil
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
	if !s.stopped && !s.attached {
		if event, stopped, _ := pollStop(s.before.TID); stopped {
			s.stopped, s.signal = true, event.signal()
			_ = p.readRegisters(s, event)
		}
	}
	if s.unrescued != nil && handlerIsDue(s.before.TID) {
		_ = s.unrescued.store(s.before.TID)
	}
	return s.attached || s.stopped && ptrace(unix.PTRACE_DETACH, s.before.TID, uintptr(s.signal)) == nil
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
	stopped, done, outcome := make(chan native.Thread, 1), make(chan struct{}), make(chan error, 1)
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
		guard := childGuard{process: p}
		defer guard.release()
		guard.cover(tid, false)
		// The turn may have been long in coming, and the thread have gone to sleep since.
		seen := monotonicNow()
		var before native.Thread
		if before, err = p.peek(tid); err != nil {
			return true
		}
		if !p.wantsStop(before, effort) {
			err = native.ErrMoved
			return true
		}
		var s *stop
		if s, err = p.seize(before, seen); err != nil {
			return true
		}
		defer func() {
			if clean = p.release(s); !clean && !p.attached {
				p.held.set(nil) // ending the tracer lets go of these too
			}
		}()
		if err = p.await(s, time.Now(), func() { guard.cover(tid, true) }); err == nil {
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
