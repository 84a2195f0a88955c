package live

import (
	"debug/elf"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

const (
	stopDeadline = 500 * time.Millisecond
	// A thread on another processor stops within this; sleeping would take longer.
	stopSpin = 60 * time.Microsecond
	// After this, a thread that has not stopped is checked for being stuck in the kernel.
	stopPatience = 5 * time.Millisecond
)

var errNeverStopped = errors.New("it did not stop in time")

// A stop is one seized thread. Its methods run on the tracer's thread.
type stop struct {
	before  native.Thread // as seen through /proc
	thread  native.Thread
	signal  unix.Signal
	stopped bool
	// attached: the stop is left for the tree to find, like any other.
	attached bool
}

func (p *Process) seize(before native.Thread) (*stop, error) {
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
	return &stop{before: before}, nil
}

// await waits for the stop that was asked for at a time. recent says that any
// system call which the stop cuts short had only just begun.
func (p *Process) await(s *stop, asked time.Time, recent bool) error {
	for tid := s.before.TID; ; {
		event, stopped, err := pollStop(tid)
		if err != nil {
			return err
		}
		if stopped {
			s.stopped, s.signal = true, event.signal()
			return s.readRegisters(recent)
		}
		waited := time.Since(asked)
		if waited > stopPatience {
			// Such a thread runs no more of its program until it is released, so it is as good as stopped.
			if s.thread, err = p.peek(tid); err != nil || s.thread.State == native.Uninterruptible || s.thread.State == native.Exited {
				return err
			}
		}
		if waited > stopDeadline {
			return errNeverStopped
		}
		if waited > stopSpin {
			pause := unix.NsecToTimespec(int64(min(waited/4, 200*time.Microsecond)))
			_ = unix.Nanosleep(&pause, nil)
		}
	}
}

func (s *stop) readRegisters(recent bool) error {
	thread, regs, err := stoppedThread(s.before.TID)
	if errors.Is(err, unix.ESRCH) {
		return native.ErrGone
	} else if err != nil {
		return err
	}
	if thread.State = s.before.State; thread.State == native.Running && thread.Syscall != nil {
		thread.State = native.Sleeping
	}
	s.thread = thread
	if thread.State != native.Stopped {
		hideInterruption(thread, regs, recent)
	}
	return nil
}

// hideInterruption has the kernel repeat a call that our stop made fail with
// EINTR. A repeated call starts its time-out afresh, so it must have none or
// have only just begun. If a handler is due, the call still fails, as it should.
func hideInterruption(thread native.Thread, regs *registerSet, recent bool) {
	if thread.Syscall == nil {
		return
	}
	untimed, args := false, thread.Syscall.Args
	switch thread.Syscall.Name {
	case "epoll_wait", "epoll_pwait":
		untimed = int32(args[3]) < 0
	case "epoll_pwait2", "semtimedop":
		untimed = args[3] == 0
	case "rt_sigtimedwait":
		untimed = args[2] == 0
	case "io_getevents":
		untimed = args[4] == 0
	case "semop":
		untimed = true
	case "read", "readv", "recvfrom", "recvmsg", "recvmmsg", "accept", "accept4", "write", "writev", "sendto", "sendmsg", "sendmmsg":
	default:
		return
	}
	if (untimed || recent) && regs.repeatCall() {
		_ = transfer(unix.PTRACE_SETREGSET, thread.TID, elf.NT_PRSTATUS, regs.bytes())
	}
}

// release hands back the signal that the thread stopped with, which would otherwise be lost.
func (s *stop) release() (clean bool) {
	return s.attached || s.stopped && ptrace(unix.PTRACE_DETACH, s.before.TID, uintptr(s.signal)) == nil
}

func (p *Process) stopAndRead(before native.Thread, effort native.Effort, read func(native.Thread)) (err error) {
	p.tracer.do(func() (clean bool) {
		// The turn may have been long in coming, and the thread have gone to sleep since.
		if before, err = p.peek(before.TID); err != nil {
			return true
		}
		if !wantsStop(before, effort) {
			err = native.ErrMoved
			return true
		}
		var s *stop
		if s, err = p.seize(before); err != nil {
			return true
		}
		defer func() { clean = s.release() }()
		if err = p.await(s, time.Now(), true); err == nil {
			read(s.thread)
		}
		return
	})
	return err
}

// HoldAll stops every thread that can be stopped, until release is called, so
// that Observe shows them all at one instant. It must not overlap Observe.
func (p *Process) HoldAll() (release func()) {
	var stops []*stop
	p.held = map[int]native.Thread{}
	p.tracer.do(func() bool {
		stops = p.stopEveryThread()
		return true
	})
	return func() {
		p.held = nil
		p.tracer.do(func() bool {
			clean := true
			for _, s := range stops {
				clean = s.release() && clean
			}
			return clean
		})
	}
}

// stopEveryThread goes round again for threads that were started meanwhile.
func (p *Process) stopEveryThread() (stops []*stop) {
	const maxRounds = 16
	tried := map[int]bool{}
	for round, known := 0, -1; round < maxRounds && known < len(tried); round++ {
		known = len(tried)
		first := len(stops)
		tids, _ := p.Threads()
		for _, tid := range tids {
			if tried[tid] {
				continue
			}
			tried[tid] = true
			if before, err := p.peek(tid); err == nil && before.State != native.Exited {
				if s, err := p.seize(before); err == nil {
					stops = append(stops, s)
				}
			}
		}
		asked := time.Now()
		for _, s := range stops[first:] {
			if p.await(s, asked, s.before.State == native.Running) == nil {
				p.held[s.before.TID] = s.thread
			}
		}
	}
	return stops
}
