package live

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/native"
)

// An ignored signal wakes a traced thread, which it would not otherwise. This file hides that from its system call.

// deliver resumes a thread that has stopped with a signal.
func (t *Tree) deliver(tid int, signal syscall.Signal) {
	var regs registerSet
	if regs.load(tid) == nil {
		// SIGCONT comes after a stop of its own, or after one that has rightly cut the call.
		if c, _ := cutCall(tid, &regs); c != nil && !procfs.StatusOf(tid).Discarded().Has(signal) {
			abandon(tid)
		} else if c != nil && signal != unix.SIGCONT {
			t.rescuer.rescue(tid, regs)
		}
	}
	t.resume(tid, signal)
}

// resumeUnseen is for a stop that the program would not have had alone.
func (t *Tree) resumeUnseen(tid int) {
	var regs registerSet
	if regs.load(tid) == nil {
		t.rescuer.rescue(tid, regs)
	}
	t.resume(tid, 0)
}

func (t *Tree) resume(tid int, signal syscall.Signal) {
	if hasSharedSignal(tid) {
		t.trapWoken(tid)
	}
	_ = ptrace(unix.PTRACE_CONT, tid, uintptr(signal)) // it may have been killed meanwhile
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
	t.sleeps.seen.look(creator)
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
			t.sleeps.seen.look(tid)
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

// wakeAt ends a repeated call when the first would have timed out. The stop finds the deadline on the thread's stack.
func (t *Tree) wakeAt(tid int, deadline int64) {
	if t.alarms[tid] != nil {
		t.alarms[tid].Stop()
	}
	t.alarms[tid] = time.AfterFunc(time.Duration(deadline-monotonicNow()), func() {
		t.loop.do(func() bool {
			if mayAwait(tid, deadline) {
				_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0)
			}
			return true
		})
	})
}

// mayAwait is false if the thread is seen to be asleep in another call than the one with this deadline.
func mayAwait(tid int, deadline int64) bool {
	thread := peekCall(tid)
	if thread.State != native.Sleeping {
		return true
	}
	pc, _ := thread.Regs.Get(pcRegister)
	sp, _ := thread.Regs.Get(spRegister)
	saved, _ := savedAt(sleeperMemory(tid), pc, sp)
	return saved.Deadline == deadline
}

// sleeperMemory is for a thread that is not stopped.
type sleeperMemory int

func (tid sleeperMemory) Read(addr native.Addr, p []byte) error {
	return moveMemory(false, int(tid), addr, p)
}

func (t *Tree) warnOfCall(tid int, name, problem string) {
	t.warnings.addCall(tid, name, problem)
	t.announce()
}
