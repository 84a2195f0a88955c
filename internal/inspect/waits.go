package inspect

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/ipc"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

// A waitReader finds what each thread waits for, once they all run again. An
// owner that it reads may so be of a later moment, which is why findings are confirmed.
type waitReader struct {
	*inspection
	mem      *native.Snapshot
	captures []*capture
	threads  []*report.Thread
	ipc      *ipc.Process // nil for a core
	// objects is by the address of the lock, which many threads may share.
	objects map[native.Addr]cpython.Wait
	// These are filled when first wanted.
	tidByID    map[int]int
	tidByIdent map[native.Addr]int
}

func (in *inspection) readWaits(captures []*capture, threads []*report.Thread) {
	const blocks = 64
	w := waitReader{inspection: in, mem: native.NewSnapshot(in.space, blocks), captures: captures, threads: threads, objects: map[native.Addr]cpython.Wait{}}
	if _, isLive := in.target.(*live.Process); isLive {
		w.ipc = ipc.Of(in.info.PID)
	}
	holders := map[native.Range]int{}
	for i, t := range threads {
		if t.GIL == report.Holding {
			holders[captures[i].gil.Lock] = t.TID
		}
	}
	for i, t := range threads {
		if c := captures[i]; t.GIL == report.Waiting {
			t.Wait = &report.Wait{Kind: report.OnGIL, OwnerTID: holders[c.gil.Lock]}
		} else if c.Syscall != nil {
			t.Wait = w.waitIn(c, t)
		}
	}
	w.readHolds()
}

func (w *waitReader) waitIn(c *capture, t *report.Thread) *report.Wait {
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
			return w.fileWait(c.TID, int(int32(entry)), name == "poll" && int32(args[2]) >= 0 || name == "ppoll" && args[2] != 0, false)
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
	case callsLibc(frames, "poll"):
		return "poll"
	case callsLibc(frames, "sleep") || call.Args[0] < clocks:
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

func callsLibc(frames []report.Frame, part string) bool {
	return slices.ContainsFunc(libcFrames(frames), func(f report.Frame) bool { return strings.Contains(f.Function, part) })
}

func (w *waitReader) childWait(tid, id int) *report.Wait {
	if w.ipc == nil {
		return &report.Wait{Kind: report.OnChild, OwnerPID: max(id, 0)}
	}
	wait := &report.Wait{Kind: report.OnChild, OwnerPID: w.ipc.Child(id)}
	if wait.OwnerPID != 0 {
		wait.BlockedWriter = w.ipc.WriterBehindChild(tid, wait.OwnerPID)
	}
	return wait
}

func (w *waitReader) fileLockWait(tid, fd int) *report.Wait {
	wait := &report.Wait{Kind: report.OnFileLock}
	if w.ipc != nil {
		_, wait.Name = w.ipc.File(tid, fd)
		wait.OwnerPID = w.ipc.LockHolder(tid, fd)
	}
	return wait
}

// fileWait returns nil for a core, which has no record of descriptors.
func (w *waitReader) fileWait(tid, fd int, timed, reads bool) *report.Wait {
	if w.ipc == nil {
		return nil
	}
	wait := &report.Wait{Timed: timed}
	if wait.Kind, wait.Name = w.ipc.File(tid, fd); wait.Kind == "" {
		return nil
	}
	if wait.Kind == report.OnPipe && reads {
		wait.BlockedWriter = w.ipc.WriterBehindPipe(tid, wait.Name)
	}
	return wait
}
