package live

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
)

// nextEvent leaves the event unconsumed. Once a signal's stop is consumed, the kernel forgets the signal if the tracer dies.
func (t *Tree) nextEvent() (childEvent, error) {
	const options = unix.WEXITED | unix.WSTOPPED | unix.WNOWAIT
	// Only this thread changes the maps, so it may read them without the lock.
	if len(t.held) == 0 {
		return waitFor(unix.P_ALL, 0, options|unix.WNOTHREAD)
	}
	// A wait for any thread would find a held one again and again, so each is asked in turn.
	start := time.Now()
	for _, known := range []map[int]int{t.creatorOf, t.processOf} {
		for tid := range known {
			seen, _ := waitFor(unix.P_PID, tid, options|unix.WNOHANG)
			waiting, held := t.held[tid]
			killed := waiting.signal != 0 && seen.status>>8 == unix.PTRACE_EVENT_EXIT
			if seen.pid != 0 && (!held || seen.code != childTrapped || killed) || len(t.loop.jobs) > 0 && !held {
				return seen, nil
			}
		}
	}
	pause(max(4*time.Since(start), 200*time.Microsecond))
	return childEvent{}, nil
}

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
	parentAsleep := seen.code == childKilled && seen.status == int32(unix.SIGKILL) && t.processOf[tid] == tid &&
		parentIsAsleep(tid)
	t.guardParent(tid)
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
			delete(t.exits, tid)
		}
		delete(t.processOf, tid)
		delete(t.held, tid)
		delete(t.creatorOf, tid)
		delete(t.suspended, tid)
		t.takeResumption(tid)
	}
}

// handleStop consumes a stop only if it is to last. Resuming the thread does that too.
func (t *Tree) handleStop(tid int, seen childEvent) {
	consume := func() { _, _ = waitFor(unix.P_PID, tid, unix.WSTOPPED|unix.WNOHANG) }
	if t.processOf[tid] == 0 {
		t.admit(tid)
	}
	signal := syscall.Signal(seen.status & 0xff)
	event := int(seen.status >> 8)
	switch {
	case seen.status == callStop:
		t.followCall(tid)
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		// A job control stop. This keeps the thread stopped, yet lets SIGCONT wake it.
		consume()
		t.abandonCall(tid)
		t.suspended[tid] = true
		_ = ptrace(unix.PTRACE_LISTEN, tid, 0)
		if tid == t.PID {
			t.emit(Event{Kind: Suspended, PID: tid, Signal: native.Signal{Number: signal}})
		}
	case event == unix.PTRACE_EVENT_EXEC:
		// A thread that calls exec takes over the main thread's id, and its own ends unannounced.
		consume()
		if former, err := unix.PtraceGetEventMsg(tid); err == nil && int(former) != tid {
			delete(t.processOf, int(former))
			delete(t.creatorOf, int(former))
		}
		t.commands[tid] = procfs.Process(tid).CommandLine()
		delete(t.held, tid)
		delete(t.exits, tid)
		t.takeResumption(tid)
		t.resume(tid, 0)
	case event == unix.PTRACE_EVENT_EXIT:
		t.handleExit(tid)
	case event == unix.PTRACE_EVENT_STOP && t.suspended[tid]:
		delete(t.suspended, tid)
		t.resume(tid, 0)
	case event == unix.PTRACE_EVENT_STOP:
		t.resumeUnseen(tid)
	case event != 0:
		if child, err := unix.PtraceGetEventMsg(tid); err == nil && !errors.Is(unix.Kill(int(child), 0), unix.ESRCH) {
			t.creatorOf[int(child)] = tid
		}
		t.resume(tid, 0)
	case slices.Contains(t.watched, signal):
		t.hold(tid, signal)
	default:
		t.deliver(tid, signal)
	}
}

func (t *Tree) admit(tid int) {
	t.processOf[tid] = procfs.StatusOf(tid).Process
	if t.processOf[tid] == tid {
		t.commands[tid] = procfs.Process(tid).CommandLine()
	}
}

func (t *Tree) hold(tid int, number syscall.Signal) {
	info, err := signalInfo(tid)
	if err != nil {
		t.resume(tid, number)
		return
	}
	// A thread whose registers cannot be read, as in a 32-bit program, is held all the same. Opening its process says why.
	thread, _, _ := stoppedThread(tid)
	thread.TID = tid
	signal, _ := native.ParseSignal(info[:])
	signal.TID = tid
	signal.Number = number
	thread.Paused = false
	thread.Vectors = vectorsOf(tid)
	t.held[tid] = heldThread{thread, number}
	handled := procfs.StatusOf(tid).Caught.Has(number)
	t.emit(Event{Kind: Signalled, PID: t.processOf[tid], Signal: signal, Handled: handled})
}
