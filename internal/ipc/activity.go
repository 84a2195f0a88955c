package ipc

import (
	"slices"

	"golang.org/x/sys/unix"
)

// An Activity tells, at the cost of one read, whether a thread has run.
type Activity struct {
	fd   int
	last [64]byte
}

// WatchActivity keeps a descriptor until Close.
func WatchActivity(tid int) *Activity {
	fd, _ := unix.Open(threadPath(tid, "schedstat"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return &Activity{fd: fd}
}

// Ran reports whether the thread has been given a processor since the last call. Where the kernel does not tell, it has.
func (a *Activity) Ran() bool {
	before := a.last
	clear(a.last[:])
	n, _ := unix.Pread(a.fd, a.last[:], 0)
	return n <= 0 || a.last[0] == '0' || a.last != before
}

// Close releases the descriptor.
func (a *Activity) Close() {
	if a.fd >= 0 {
		_ = unix.Close(a.fd)
	}
}

// InForeground reports whether a signal from the keyboard reaches our whole process group.
func InForeground() bool {
	return slices.ContainsFunc([]int{0, 1, 2}, func(fd int) bool {
		group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err == nil && group == unix.Getpgrp()
	})
}
