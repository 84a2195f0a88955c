package procfs

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Processes returns the ids of all the processes that can be seen, in order.
func Processes() []int {
	pids, _ := Dir{unix.AT_FDCWD, root}.numbers(".")
	return pids
}

// IsOurs reports whether /proc is mounted, and is that of our own pid namespace.
func IsOurs() bool { return Link{unix.AT_FDCWD, root + "self"}.Path() == strconv.Itoa(os.Getpid()) }

// Threads returns the ids of a process's threads, or none if it cannot be read.
func Threads(pid int) []int {
	tids, _ := Process(pid).numbers("task")
	return tids
}

// Alive is false for a zombie, unless it is only the main thread that has exited.
func Alive(pid int) bool {
	status, err := Process(pid).Status()
	if err != nil {
		return !IsGone(err)
	}
	mainExited := status.State == 'Z' || status.State == 'X'
	return status.State != 0 && (!mainExited || status.Threads > 1)
}

// Children returns the processes that one thread has started. It fails on a kernel without CONFIG_PROC_CHILDREN.
func (d Dir) Children() ([]int, error) {
	text, err := d.read("children")
	return integers(text), err
}

// Children returns the ids of a process's children, or none if it cannot be read.
func Children(pid int) []int {
	var children []int
	for _, tid := range Threads(pid) {
		started, err := Thread(tid).Children()
		if err != nil && tid == pid {
			return slices.DeleteFunc(Processes(), func(other int) bool {
				stat, err := Process(other).Stat()
				return err != nil || stat.Parent != pid
			})
		}
		children = append(children, started...)
	}
	return children
}

// Family returns some processes and their descendants, each after its parent, up to a limit. It leaves out the caller.
func Family(roots []int, limit int) (pids []int, complete bool) {
	seen := map[int]bool{os.Getpid(): true}
	pending := slices.Clone(roots)
	slices.Reverse(pending)
	for len(pending) > 0 && len(pids) < limit {
		pid := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[pid] {
			continue
		}
		seen[pid] = true
		pids = append(pids, pid)
		children := Children(pid)
		slices.Sort(children)
		slices.Reverse(children)
		pending = append(pending, children...)
	}
	return pids, len(pending) == 0
}
