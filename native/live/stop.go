package live

import (
	"cmp"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/ptrace"
	"github.com/pystackx/pystackx/native/internal/resume"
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
	mended   resume.Mended
}

// seize interrupts a thread, if that is safe. It returns [native.ErrMoved] if the thread no longer needs a stop.
func (p *Process) seize(tid int, effort native.Effort) (*stop, error) {
	before, children, err := p.awaitSafeMoment(tid, effort)
	if err != nil {
		return nil, err
	}
	if p.attached && ptrace.Request(unix.PTRACE_INTERRUPT, tid, 0) == nil {
		return &stop{before: before, attached: true}, nil
	}
	if err := ptrace.Request(unix.PTRACE_SEIZE, tid, unix.PTRACE_O_TRACESYSGOOD); err != nil {
		if errors.Is(err, unix.ESRCH) || !p.exists(tid) {
			return nil, native.ErrGone
		}
		return nil, p.explainSeizeFailure(tid, err)
	}
	// If this fails the thread is exiting, which the wait will find.
	_ = ptrace.Request(unix.PTRACE_INTERRUPT, tid, 0)
	return &stop{before: before, children: children}, nil
}

// await waits for the stop that was asked for at a time.
func (p *Process) await(s *stop, asked time.Time) error {
	for tid := s.before.TID; ; {
		event, stopped, err := ptrace.PollStop(tid)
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
			isStuck := s.thread.State == native.Uninterruptible && !resume.InTransfer(s.thread)
			if err != nil || isStuck || s.thread.State == native.Exited {
				return err
			}
		}
		if waited > stopDeadline && s.thread.State == native.Uninterruptible {
			p.warnings.Addf("%s", resume.Warning(tid, s.thread.Syscall.Name, "is stuck in the kernel, and may end early"))
			return nil
		}
		if waited > stopDeadline {
			return errNeverStopped
		}
		if waited > stopSpin {
			ptrace.Pause(min(waited/4, 200*time.Microsecond))
		}
	}
}

func (p *Process) noteStop(s *stop, event ptrace.Event) error {
	tid := s.before.TID
	s.stopped = true
	s.signal = event.Signal()
	thread, regs, err := ptrace.StoppedThread(tid)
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
	if !s.attached && thread.State != native.Stopped && ptrace.CutsOnlyWhenTraced(tid, event) {
		s.mended = resume.Mend(tid, regs)
	}
	return nil
}

// release hands back the signal that the thread stopped with, which would otherwise be lost.
func (p *Process) release(s *stop) (clean bool) {
	if s.attached {
		return true
	}
	tid := s.before.TID
	if !s.stopped {
		if event, stopped, _ := ptrace.PollStop(tid); stopped {
			_ = p.noteStop(s, event)
		}
	}
	clean = s.letGo()
	if s.mended.Warning != "" {
		p.warnings.Addf("%s", s.mended.Warning)
	}
	p.habits.update(tid, func(h *habits) {
		h.awake.sleeps++ // the kernel counts a stop as a sleep
		h.caught = h.caught || s.mended.Warning != "" || s.mended.NeedsLeading()
	})
	p.warnOfEnds(s.children)
	return clean
}

// letGo returns false if only the end of the tracer can release the thread.
func (s *stop) letGo() (clean bool) {
	tid := s.before.TID
	if s.mended.NeedsLeading() {
		var event ptrace.Event
		event, s.stopped = s.mended.Lead(tid, s.signal, stopDeadline)
		s.signal = event.Signal()
		if s.stopped && event.Status == ptrace.CallStop {
			// PTRACE_DETACH would cut the call as a signal does. Ending the tracer lets go of a running thread unseen.
			_ = ptrace.Request(unix.PTRACE_CONT, tid, 0)
			return false
		}
	}
	return s.stopped && ptrace.Request(unix.PTRACE_DETACH, tid, uintptr(s.signal)) == nil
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
	p.watchComputing(tid)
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
	p.tracer(func() (clean bool) {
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
