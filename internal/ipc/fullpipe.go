package ipc

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/report"
)

// maxFamily bounds the processes that are searched for a pipe's ends.
const maxFamily = 256

// A call is the system call that a thread sleeps in. Its number is -1 for any other state.
type call struct {
	number int
	fd     int
	timed  bool // for futex
}

func callOf(tid int) call {
	fields := strings.Fields(read(threadPath(tid, "syscall")))
	if len(fields) < 9 {
		return call{number: -1}
	}
	number, _ := strconv.Atoi(fields[0])
	fd, _ := strconv.ParseUint(fields[1], 0, 64)
	return call{number, int(int32(fd)), fields[4] != "0x0"}
}

func (c call) writes() bool { return c.number == unix.SYS_WRITE || c.number == unix.SYS_WRITEV }

// holdsEnd reports whether a process has one end of a pipe. The mode of the link shows which.
func holdsEnd(pid int, pipe string, mode os.FileMode) bool {
	return slices.ContainsFunc(numbersIn(threadPath(pid, "fd")), func(fd int) bool {
		if linkOf(pid, fd) != pipe {
			return false
		}
		link, err := os.Lstat(descriptorPath(pid, fd))
		return err == nil && link.Mode()&mode != 0
	})
}

const readEnd, writeEnd = 0o400, 0o200

// WriterBehindPipe is [Process.WriterBehindChild] for a thread that reads one pipe from its child, which has filled another.
func (p *Process) WriterBehindPipe(waiter int, pipe string) *report.Writer {
	for id := range strings.FieldsSeq(read(threadPath(waiter, "children"))) {
		if child, _ := strconv.Atoi(id); holdsEnd(child, pipe, writeEnd) {
			return p.WriterBehindChild(waiter, child)
		}
	}
	return nil
}

// WriterBehindChild looks in an awaited child, and in what that awaits in turn, for
// a thread that is blocked on a pipe which only the waiter would read.
func (p *Process) WriterBehindChild(waiter, child int) *report.Writer {
	for range maxFamily {
		for _, tid := range Threads(child) {
			if c := callOf(tid); c.writes() {
				if pipe := linkOf(tid, c.fd); strings.HasPrefix(pipe, "pipe:[") && holdsEnd(p.pid, pipe, readEnd) && !p.mayBeRead(pipe, waiter) {
					return &report.Writer{PID: child, TID: tid, Pipe: pipe, FD: c.fd}
				}
			}
		}
		if callOf(child).number != unix.SYS_WAIT4 {
			break
		}
		if child = Of(child).Child(callOf(child).fd); child == 0 {
			break
		}
	}
	return nil
}

// mayBeRead errs towards yes, since a slow reader is no fault.
func (p *Process) mayBeRead(pipe string, waiter int) bool {
	family, complete := Family([]int{p.pid}, maxFamily)
	return !complete || slices.ContainsFunc(family, func(pid int) bool {
		return holdsEnd(pid, pipe, readEnd) && slices.ContainsFunc(Threads(pid), func(tid int) bool {
			switch c := callOf(tid); {
			case c.number == unix.SYS_READ:
				return linkOf(tid, c.fd) == pipe
			case tid == waiter, c.number == unix.SYS_WAIT4, c.number == unix.SYS_WAITID, c.writes() && linkOf(tid, c.fd) == pipe:
				return false
			case c.number == unix.SYS_FUTEX && !c.timed && (tid == pid || pid != p.pid):
				return false
			}
			return field(read(threadPath(tid, "io")), "syscr") != "0"
		})
	})
}
