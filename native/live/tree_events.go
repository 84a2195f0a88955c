package live

import (
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

// handle deals with an event that has been seen but not yet consumed. It runs on the tracer's thread.
func (t *Tree) handle(seen childEvent) {
	tid := int(seen.pid)
	t.lock.Lock()
	defer t.lock.Unlock()
	if seen.code == childTrapped && t.traced {
		t.handleStop(tid, seen)
		return
	}
	// The parent wakes as soon as this is consumed, so look at it first.
	parentAsleep := seen.code == childKilled && seen.status == int32(unix.SIGKILL) && t.processOf[tid] == tid && parentIsAsleep(tid)
	var status unix.WaitStatus
	if found, _ := unix.Wait4(tid, &status, unix.WALL|unix.WUNTRACED|unix.WNOHANG, nil); found != tid {
		return
	}
	switch {
	case seen.code == childTrapped: // seized for a dump, and too slow to stop for it
		_ = ptrace(unix.PTRACE_DETACH, tid, uintptr(seen.signal()))
	case status.Stopped():
		t.emit(Event{Kind: Suspended, PID: tid, Signal: native.Signal{Number: status.StopSignal()}})
	default:
		if t.processOf[tid] == tid {
			t.emit(Event{Kind: Ended, PID: tid, Status: syscall.WaitStatus(status), ParentAsleep: parentAsleep})
			delete(t.commands, tid)
		}
		delete(t.processOf, tid)
		delete(t.held, tid)
	}
}

// handleStop consumes a stop only if it is to last. Resuming the thread does that too.
func (t *Tree) handleStop(tid int, seen childEvent) {
	consume := func() { _, _ = waitFor(unix.P_PID, tid, unix.WSTOPPED|unix.WNOHANG) }
	if t.processOf[tid] == 0 {
		t.admit(tid)
	}
	signal, event := syscall.Signal(seen.status&0xff), int(seen.status>>8)
	switch {
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		// A job control stop. This keeps the thread stopped, yet lets SIGCONT wake it.
		consume()
		if _ = ptrace(unix.PTRACE_LISTEN, tid, 0); tid == t.PID {
			t.emit(Event{Kind: Suspended, PID: tid, Signal: native.Signal{Number: signal}})
		}
	case event == unix.PTRACE_EVENT_EXEC:
		// A thread that calls exec takes over the main thread's id, and its own ends unannounced.
		consume()
		if former, err := unix.PtraceGetEventMsg(tid); err == nil && int(former) != tid {
			delete(t.processOf, int(former))
		}
		t.commands[tid] = commandOf(tid)
		resume(tid, 0)
	case event != 0:
		resume(tid, 0)
	case slices.Contains(t.watched, signal):
		consume()
		t.hold(tid, signal)
	default:
		// An ignored signal wakes a traced thread, which it would not otherwise.
		if thread, regs, err := stoppedThread(tid); err == nil {
			hideInterruption(thread, regs, false)
		}
		resume(tid, signal)
	}
}

func resume(tid int, signal syscall.Signal) {
	_ = ptrace(unix.PTRACE_CONT, tid, uintptr(signal)) // it may have been killed meanwhile
}

func (t *Tree) admit(tid int) {
	t.processOf[tid] = statusOf(strconv.Itoa(tid)).process
	if t.processOf[tid] == tid {
		t.commands[tid] = commandOf(tid)
	}
}

func commandOf(pid int) []string {
	return workingDirectory.commandLine("/proc/" + threadFile(pid, "cmdline"))
}

func (t *Tree) hold(tid int, number syscall.Signal) {
	var info [128]byte
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
	thread, _, err := stoppedThread(tid)
	if errno != 0 || err != nil {
		resume(tid, number)
		return
	}
	signal, _ := native.ParseSignal(info[:])
	signal.TID, signal.Number, thread.Paused = tid, number, false
	t.held[tid] = heldThread{thread, number}
	t.emit(Event{Kind: Signalled, PID: t.processOf[tid], Signal: signal, Handled: statusOf(strconv.Itoa(tid)).caught>>(number-1)&1 == 1})
}
