package procfs

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// A StateWatch tells, again and again, whether a thread is running.
type StateWatch struct {
	thread Dir
	// call is the syscall file, which is kept open for as long as the thread keeps running, or -1.
	call int
}

// WatchState opens nothing yet.
func (d Dir) WatchState() StateWatch { return StateWatch{d, -1} }

// Running reports whether the thread is on a processor or waits for one.
func (w *StateWatch) Running() bool {
	if w.call < 0 {
		w.call, _ = w.thread.open("syscall")
	}
	var buffer [16]byte
	n, err := unix.Pread(w.call, buffer[:], 0)
	running := bytes.HasPrefix(buffer[:max(n, 0)], []byte("running"))
	if !running || isScarce(w.call) {
		w.Close()
	}
	if err != nil { // stat takes four times as long, but any user may read it
		stat, _ := w.thread.Stat()
		return stat.State == 'R'
	}
	return running
}

// Close releases the descriptor. The watch still works.
func (w *StateWatch) Close() {
	if w.call >= 0 {
		_ = unix.Close(w.call)
	}
	w.call = -1
}

// isScarce reports whether a descriptor's number shows that half of the descriptors that this process may have are in use.
func isScarce(fd int) bool {
	const alwaysAllowed = 16 // spares the usual target a system call
	if fd <= alwaysAllowed {
		return false
	}
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return err != nil || uint64(fd) > limit.Cur/2
}
