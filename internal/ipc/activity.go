package ipc

import (
	"slices"

	"golang.org/x/sys/unix"
)

// An Activity tells, at the cost of one read, whether a thread has run.
type Activity struct {
	path string
	fd   int // -1 if the file is opened for each read
	last [64]byte
}

// WatchActivity keeps a descriptor until Close, while half of those that we may have are free.
func WatchActivity(tid int) *Activity {
	a := &Activity{path: threadPath(tid, "schedstat")}
	a.fd = a.open()
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil || a.fd >= 0 && uint64(a.fd) > limit.Cur/2 {
		a.Close()
	}
	return a
}

func (a *Activity) open() int {
	fd, _ := unix.Open(a.path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return fd
}

// Ran reports whether the thread has been given a processor since the last call. Where the kernel does not tell, it has.
func (a *Activity) Ran() bool {
	if a.fd < 0 {
		a.fd = a.open()
		defer a.Close()
	}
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
	a.fd = -1
}

// InForeground reports whether a signal from the keyboard reaches our whole process group.
func InForeground() bool {
	return slices.ContainsFunc([]int{0, 1, 2}, func(fd int) bool {
		group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err == nil && group == unix.Getpgrp()
	})
}
