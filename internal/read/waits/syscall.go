package waits

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

func (w *reader) waitIn(c *capture.Thread, t *report.Thread) *report.Wait {
	args := c.Syscall.Args
	switch name := originalCall(c.Syscall, t.Frames); name {
	case "futex":
		return w.futexWait(c, t)
	case "select", "pselect6":
		if args[0] != 0 {
			return nil
		}
		fallthrough
	case "nanosleep", "clock_nanosleep":
		// Python 2 waits with a time-out by taking naps.
		if wait := w.libraryWait(c, t); wait != nil {
			wait.Timed = true
			return wait
		}
		return w.sleepWait(c, t, name)
	case "wait4":
		return w.childWait(int(int32(args[0])))
	case "waitid":
		if args[0] != unix.P_PID {
			return w.childWait(0)
		}
		return w.childWait(int(int32(args[1])))
	case "fcntl", "flock":
		if name == "flock" || args[1] == unix.F_SETLKW || args[1] == unix.F_OFD_SETLKW {
			return w.fileLockWait(c.TID, int(int32(args[0])))
		}
	case "poll", "ppoll":
		return w.pollWait(c, name == "poll" && int32(args[2]) >= 0 || name == "ppoll" && args[2] != 0)
	case "read", "readv", "pread64":
		w.pipeReaders[c.TID] = true
		return w.fileWait(c.TID, int(int32(args[0])), false)
	case "write", "writev", "pwrite64", "fsync", "fdatasync", "sendfile", "connect", "accept", "accept4",
		"recvfrom", "recvmsg", "recvmmsg", "sendto", "sendmsg", "sendmmsg":
		return w.fileWait(c.TID, int(int32(args[0])), false)
	}
	return nil
}

// pollWait is for a socket with a time-out, and for the pipes of one child. Any other set has no one thing to name.
func (w *reader) pollWait(c *capture.Thread, timed bool) (wait *report.Wait) {
	const mostPipes, entrySize = 3, 8
	count := c.Syscall.Args[1]
	for i := range min(count, mostPipes) {
		entry, err := native.ReadPointer(w.mem, native.Addr(c.Syscall.Args[0]+i*entrySize))
		next := w.fileWait(c.TID, int(int32(entry)), timed)
		if err != nil || next == nil || count > mostPipes || count > 1 && next.Kind != report.OnPipe {
			return nil
		}
		if reads := entry>>32&unix.POLLIN != 0; wait == nil || reads {
			wait = next
			w.pipeReaders[c.TID] = reads
		}
	}
	return wait
}

func (w *reader) sleepWait(c *capture.Thread, t *report.Thread, call string) *report.Wait {
	wait := &report.Wait{Kind: report.OnSleep, Timed: true}
	args := c.Syscall.Args
	if w.Descriptors == nil {
		return wait
	}
	if below := belowPython(t.Frames); slices.ContainsFunc(below,
		func(f report.Frame) bool { return known.IsSQLite(f.Module) }) {
		if name, holder := w.Descriptors.DatabaseLock(c.TID); holder != 0 {
			return &report.Wait{Kind: report.OnFileLock, Name: name, OwnerPID: holder, Timed: true}
		}
	}
	secondsAt := func(addr uint64) float64 {
		whole, _ := native.ReadPointer(w.mem, native.Addr(addr))
		return float64(whole)
	}
	switch {
	case call == "clock_nanosleep" && args[0] == unix.CLOCK_MONOTONIC && args[1] == unix.TIMER_ABSTIME:
		if now := w.Descriptors.Now(); now > 0 {
			wait.LeftSeconds = secondsAt(args[2]) - now
		}
	case call == "clock_nanosleep" && args[1] == 0:
		wait.LeftSeconds = secondsAt(args[2]) - t.AsleepSeconds
	case call == "select" || call == "pselect6":
		wait.LeftSeconds = secondsAt(args[4]) - t.AsleepSeconds
	}
	wait.LeftSeconds = math.Floor(min(max(wait.LeftSeconds, 0), math.MaxUint32))
	return wait
}

// belowPython returns the C frames since the last Python frame.
func belowPython(frames []report.Frame) []report.Frame {
	first := len(frames)
	for first > 0 && frames[first-1].Kind != report.Python {
		first--
	}
	return frames[first:]
}

// originalCall sees through restart_syscall, by which the kernel resumes a timed wait after a stop. The arguments are
// still there.
func originalCall(call *native.Syscall, frames []report.Frame) string {
	const clocks = 16
	switch {
	case call.Name != "restart_syscall":
		return call.Name
	case callsLibc(frames, known.Poll):
		return "poll"
	case callsLibc(frames, known.Sleep) || call.Args[0] < clocks:
		return "nanosleep"
	}
	return "futex"
}

// libcFrames returns the innermost run of frames in the system's libraries.
func libcFrames(frames []report.Frame) []report.Frame {
	first := len(frames)
	for first > 0 && frames[first-1].Role == report.System {
		first--
	}
	return frames[first:]
}

func callsLibc(frames []report.Frame, family known.Call) bool {
	return slices.ContainsFunc(libcFrames(frames), func(f report.Frame) bool { return family.Includes(f.Function) })
}

func (w *reader) childWait(id int) *report.Wait {
	if w.Descriptors == nil {
		return &report.Wait{Kind: report.OnChild, OwnerPID: max(id, 0)}
	}
	return &report.Wait{Kind: report.OnChild, OwnerPID: w.Descriptors.Child(id)}
}

func (w *reader) fileLockWait(tid, fd int) *report.Wait {
	wait := &report.Wait{Kind: report.OnFileLock}
	if w.Descriptors != nil {
		_, wait.Name = w.Descriptors.File(tid, fd)
		wait.OwnerPID = w.Descriptors.LockHolder(tid, fd)
	}
	return wait
}

// fileWait returns nil for a core, which has no record of descriptors.
func (w *reader) fileWait(tid, fd int, timed bool) *report.Wait {
	if w.Descriptors == nil {
		return nil
	}
	wait := &report.Wait{Timed: timed}
	wait.Kind, wait.Name = w.Descriptors.File(tid, fd)
	if wait.Kind == "" {
		return nil
	}
	if wait.Kind == report.OnSocket {
		wait.Peer = w.Descriptors.Peer(tid, fd)
	}
	return wait
}
