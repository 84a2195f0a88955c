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
		t.trapWoken(tid)
	}
	_ = ptrace(unix.PTRACE_CONT, tid, uintptr(signal)) // it may have been killed meanwhile
}

// trapWoken is for a thread that is about to take a signal for which another may have been woken. That
// one would find no signal, and return from its cut call with no stop in which to mend it.
func (t *Tree) trapWoken(taker int) {
	s := statusOf(strconv.Itoa(taker))
	if s.threads <= 1 || s.shared&^s.blocked&s.discarded() == 0 {
		return
	}
	tasks, err := openDirectory("/proc/" + threadFile(s.process, "task"))
	if err != nil {
		return
	}
	defer tasks.close()
	tids, _ := tasks.numbers()
	for _, tid := range tids {
		if stat, _ := tasks.stat(tid); stat.state == 'R' {
			_ = ptrace(unix.PTRACE_INTERRUPT, tid, 0)
		}
	}
}

// shieldCreator is for a process whose end is about to be made known. Its SIGCHLD wakes the thread that
// started it, but any running thread may take the signal first. The result makes sure of a stop.
func (t *Tree) shieldCreator(pid int) (afterwards func()) {
	creator := t.creatorOf[pid]
	if creator == 0 || t.processOf[pid] != pid {
		return func() {}
	}
	var buffer [256]byte
	line, _ := workingDirectory.readLine("/proc/"+threadFile(creator, "syscall"), buffer[:])
	call := parseSyscall(line).Syscall
	return func() {
		if call != nil && kindOfCall(call.Name) >= waiting {
			_ = ptrace(unix.PTRACE_INTERRUPT, creator, 0)
		}
	}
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
	var buffer [256]byte
	line, _ := workingDirectory.readLine("/proc/"+threadFile(tid, "syscall"), buffer[:])
	thread := parseSyscall(line)
	if thread.State == native.Running {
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
