package live

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
)

// An ignored signal wakes a traced thread, which it would not otherwise. This file hides that from its system call.
// A call that has been cut is followed to its end, so that it can be given the time-out that it first had.

// tolerance is how late a time-out may come before that is worth a warning.
const tolerance = 250 * time.Millisecond

// deliver resumes a thread that has stopped with a signal.
func (t *Tree) deliver(tid int, signal syscall.Signal) {
	switch {
	case !procfs.StatusOf(tid).Discarded().Has(signal):
		t.abandonCall(tid)
	case signal != unix.SIGCONT: // that comes after a stop of its own, or after one that has rightly cut the call
		t.mendCall(tid)
	}
	t.resume(tid, signal)
}

// resumeUnseen is for a stop that the program would not have had alone.
func (t *Tree) resumeUnseen(tid int) {
	t.mendCall(tid)
	t.resume(tid, 0)
}

func (t *Tree) resume(tid int, signal syscall.Signal) {
	if hasSharedSignal(tid) {
		t.trapWoken(tid)
	}
	request := unix.PTRACE_CONT
	if r := t.resumed[tid]; r != nil && !r.left {
		request = unix.PTRACE_SYSCALL
	}
	_ = ptrace(request, tid, uintptr(signal)) // it may have been killed meanwhile
}

// followCall is for a thread that is entering or leaving a resumed call.
func (t *Tree) followCall(tid int) {
	switch r := t.resumed[tid]; {
	case r == nil:
	case !r.entered:
		r.entered = true
		r.steer(tid)
	default:
		// The call may have been cut again. The kernel repeats one only from a stop on the way to a signal.
		r.left = true
		_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0)
	}
	t.resume(tid, 0)
}

func (t *Tree) takeResumption(tid int) *resumption {
	r := t.resumed[tid]
	delete(t.resumed, tid)
	if r != nil && r.alarm != nil {
		r.alarm.Stop()
	}
	return r
}

// abandonCall lets a resumed call end as a real signal ends it. The thread's handler then finds it in its own code.
func (t *Tree) abandonCall(tid int) {
	r := t.takeResumption(tid)
	var regs registerSet
	switch {
	case r == nil:
	case !r.entered:
		r.abandon(tid)
	case r.detoured && regs.load(tid) == nil:
		if c := cutCall(tid, &regs); c != nil {
			mender{tid: tid, regs: &regs}.returnFrom(c)
		}
	}
}

func (t *Tree) mendCall(tid int) {
	var regs registerSet
	earlier := t.takeResumption(tid)
	if regs.load(tid) != nil {
		return
	}
	m := mender{tid: tid, regs: &regs}
	expired := earlier != nil && earlier.deadline != 0 && earlier.deadline <= monotonicNow()
	c := cutCall(tid, &regs)
	if earlier != nil && !earlier.entered {
		if !expired {
			t.follow(tid, earlier)
			return
		}
		c = &earlier.call
	}
	if c == nil {
		return
	}
	if expired {
		if c.result == interrupted {
			c.result = earlier.timedOut
		}
		m.returnFrom(c)
		return
	}
	began := t.sleeps.annotate(tid, c)
	if earlier != nil {
		c.seenArgument = &earlier.Args[0]
	}
	r, err := m.mend(c)
	switch {
	case err != nil:
		t.warnOfCall(tid, c.Name, err.Error())
	case r != nil && earlier != nil:
		r.deadline = earlier.deadline
		r.timedOut = earlier.timedOut
		t.follow(tid, r)
	case r != nil:
		t.setDeadline(m, r, began)
		if !r.restarts || r.steered || r.deadline != 0 {
			t.follow(tid, r)
		}
	}
}

// setDeadline never makes a time-out early.
func (t *Tree) setDeadline(m mender, r *resumption, began sleep) {
	l, err := m.planner(&r.call).limitOf(&r.call)
	if err != nil {
		// A socket that has a time-out is never restarted by the kernel.
		if waited := time.Duration(monotonicNow() - began.earliest); waited > tolerance && !r.restarts && !r.detoured {
			t.warnOfCall(m.tid, r.Name, fmt.Sprintf("began its time-out afresh, as that could not be read: %v", err))
		}
		return
	}
	if l.timeout == noTimeout {
		return
	}
	if late := min(time.Duration(began.latest-began.earliest), l.timeout); late > tolerance {
		t.warnOfCall(m.tid, r.Name, fmt.Sprintf("may time out up to %v late", late.Round(10*time.Millisecond)))
	}
	r.deadline = began.latest + int64(l.timeout)
	r.timedOut = l.result
}

// follow keeps a resumed call in view, and interrupts it at its deadline.
func (t *Tree) follow(tid int, r *resumption) {
	t.resumed[tid] = r
	if r.deadline == 0 {
		return
	}
	r.alarm = time.AfterFunc(time.Duration(r.deadline-monotonicNow()), func() {
		t.loop.do(func() bool {
			if t.resumed[tid] == r {
				_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0)
			}
			return true
		})
	})
}

// warnOfDetours is for the threads that are about to be left in the trampoline, with no tracer to take them out.
func (t *Tree) warnOfDetours() {
	for tid, r := range t.resumed {
		if r.detoured && !r.left {
			t.warnOfCall(tid, r.Name, "goes on without pystackx; until it returns, pthread_cancel cannot unwind the thread")
		}
	}
}

// The kernel wakes one thread for a signal to a process, but any that passes through the kernel may take it first.
// The woken one then returns from its cut call with no stop in which to mend it. An interrupt makes sure of a stop.

// trapWoken is for a thread that is about to take such a signal.
func (t *Tree) trapWoken(taker int) {
	s := procfs.StatusOf(taker)
	if s.Threads > 1 && s.Shared&^s.Blocked&s.Discarded() != 0 {
		t.interruptThreads(s.Process, func(thread native.Thread) bool { return thread.State == native.Running })
	}
}

// guardParent is for a process whose end is about to be made known to its parent, by SIGCHLD.
func (t *Tree) guardParent(pid int) {
	if !t.traced || t.processOf[pid] != pid {
		return
	}
	// The signal goes to the thread that started the process, if that can take it.
	creator := t.creatorOf[pid]
	if t.processOf[creator] == 0 {
		creator = procfs.StatusOf(pid).Parent
	}
	t.sleeps.noteArgument(creator)
	s := procfs.StatusOf(creator)
	if t.processOf[creator] == 0 || s.Threads <= 1 || !s.Discarded().Has(unix.SIGCHLD) || s.Blocked.Has(unix.SIGCHLD) {
		return
	}
	// Any sleeper may wake and begin a fragile call before the signal comes. Among very many, that is left to chance.
	const mostGuarded = 128
	switch {
	case s.Threads <= mostGuarded:
		t.interruptThreads(s.Process, func(thread native.Thread) bool { return mayBeCut(thread) || isResumed(thread) })
	case s.State != 'S' || mayBeCut(peekCall(creator)):
		t.interruptThreads(s.Process, mayBeCut)
	}
}

// isResumed is true of a thread in a call that the kernel takes up again after a stop, or that mayBeCut has passed over as one.
func isResumed(t native.Thread) bool {
	return t.Syscall != nil && (kindOfCall(t.Syscall.Name) == resumable || t.Syscall.Name == "read")
}

// mayBeCut leaves out the calls that cannot be continued, which are better left to chance.
func mayBeCut(t native.Thread) bool {
	if t.Syscall == nil {
		return t.State == native.Running
	}
	switch t.Syscall.Name {
	case "recvmmsg", "io_getevents":
		return false
	case "read":
		return describeFile(t.TID, t.Syscall.Args[0]).kind != unix.S_IFIFO
	}
	return kindOfCall(t.Syscall.Name) >= waiting
}

func (t *Tree) interruptThreads(pid int, chosen func(native.Thread) bool) {
	for _, tid := range procfs.Threads(pid) {
		if chosen(peekCall(tid)) {
			t.sleeps.noteArgument(tid)
			_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0)
		}
	}
}

// peekCall gives no state if it cannot tell.
func peekCall(tid int) native.Thread {
	call, err := procfs.Process(tid).Call()
	if err != nil {
		return native.Thread{TID: tid}
	}
	thread := threadIn(call)
	thread.TID = tid
	return thread
}

func (t *Tree) warnOfCall(tid int, name, problem string) {
	t.warnings.addCall(tid, name, problem)
	t.announce()
}
