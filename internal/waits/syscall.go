package waits

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/capture"
	"github.com/pystackx/pystackx/internal/known"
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
		return &report.Wait{Kind: report.OnSleep, Timed: true}
	case "wait4":
		return w.childWait(c.TID, int(int32(args[0])))
	case "waitid":
		if args[0] != unix.P_PID {
			return w.childWait(c.TID, 0)
		}
		return w.childWait(c.TID, int(int32(args[1])))
	case "fcntl", "flock":
		if name == "flock" || args[1] == unix.F_SETLKW || args[1] == unix.F_OFD_SETLKW {
			return w.fileLockWait(c.TID, int(int32(args[0])))
		}
	case "poll", "ppoll":
		// This is how a socket with a time-out waits.
		if entry, err := native.ReadPointer(w.mem, native.Addr(args[0])); args[1] == 1 && err == nil {
			timed := name == "poll" && int32(args[2]) >= 0 || name == "ppoll" && args[2] != 0
			return w.fileWait(c.TID, int(int32(entry)), timed, false)
		}
	case "read", "readv", "pread64":
		return w.fileWait(c.TID, int(int32(args[0])), false, true)
	case "write", "writev", "pwrite64", "fsync", "fdatasync", "sendfile", "connect", "accept", "accept4",
		"recvfrom", "recvmsg", "recvmmsg", "sendto", "sendmsg", "sendmmsg":
		return w.fileWait(c.TID, int(int32(args[0])), false, false)
	}
	return nil
}

// originalCall sees through restart_syscall, by which the kernel resumes a timed wait after a stop. The arguments are still there.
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

func (w *reader) childWait(tid, id int) *report.Wait {
	if w.Descriptors == nil {
		return &report.Wait{Kind: report.OnChild, OwnerPID: max(id, 0)}
	}
	wait := &report.Wait{Kind: report.OnChild, OwnerPID: w.Descriptors.Child(id)}
	if wait.OwnerPID != 0 {
		wait.BlockedWriter = w.Descriptors.WriterBehindChild(tid, wait.OwnerPID)
	}
	return wait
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
func (w *reader) fileWait(tid, fd int, timed, reads bool) *report.Wait {
	if w.Descriptors == nil {
		return nil
	}
	wait := &report.Wait{Timed: timed}
	wait.Kind, wait.Name = w.Descriptors.File(tid, fd)
	if wait.Kind == "" {
		return nil
	}
	if wait.Kind == report.OnPipe && reads {
		wait.BlockedWriter = w.Descriptors.WriterBehindPipe(tid, wait.Name)
	}
	return wait
}
