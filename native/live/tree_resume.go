package live

import (
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

// An ignored signal wakes a traced thread, which it would not otherwise. This file hides that from its system call.

// deliver resumes a thread that has stopped with a signal.
func (t *Tree) deliver(tid int, signal syscall.Signal) {
	var regs registerSet
	if regs.load(tid) == nil {
		// SIGCONT comes after a stop of its own, or after one that has rightly cut the call.
		if c, _ := cutCall(tid, &regs); c != nil && statusOf(strconv.Itoa(tid)).discarded()&signalBit(signal) == 0 {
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
		trapWoken(tid)
	}
	_ = ptrace(unix.PTRACE_CONT, tid, uintptr(signal)) // it may have been killed meanwhile
}

// The kernel wakes one thread for a signal to a process, but any that passes through the kernel may take it first.
// The woken one then returns from its cut call with no stop in which to mend it. An interrupt makes sure of a stop.

// trapWoken is for a thread that is about to take such a signal.
func trapWoken(taker int) {
	s := statusOf(strconv.Itoa(taker))
	if s.threads > 1 && s.shared&^s.blocked&s.discarded() != 0 {
		interruptThreads(s.process, func(thread native.Thread) bool { return thread.State == native.Running })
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
		creator = statusOf(strconv.Itoa(pid)).parent
	}
	s, signal := statusOf(strconv.Itoa(creator)), signalBit(unix.SIGCHLD)
	if t.processOf[creator] == 0 || s.threads <= 1 || s.discarded()&signal == 0 || s.blocked&signal != 0 {
		return
	}
	if s.state != 'S' || mayBeCut(peekCall(creator)) {
		interruptThreads(s.process, mayBeCut)
	}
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

func interruptThreads(pid int, chosen func(native.Thread) bool) {
	tasks, err := openDirectory("/proc/" + threadFile(pid, "task"))
	if err != nil {
		return
	}
	defer tasks.close()
	tids, _ := tasks.numbers()
	for _, tid := range tids {
		if chosen(peekCall(tid)) {
			_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0)
		}
	}
}

// peekCall gives no state if it cannot tell.
func peekCall(tid int) native.Thread {
	var buffer [256]byte
	line, err := workingDirectory.readLine("/proc/"+threadFile(tid, "syscall"), buffer[:])
	if err != nil {
		return native.Thread{TID: tid}
	}
	thread := parseSyscall(line)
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
