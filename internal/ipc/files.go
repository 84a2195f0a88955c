// Package ipc says what is at the other end of a live process's descriptors and
// waits. It reads only /proc, and never opens or touches what a descriptor refers to.
package ipc

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

// maxTable bounds the kernel's lists of sockets and locks, which it is slow to write.
const maxTable = 4 << 20

// A Process remembers the tables that it has read. It is not safe for concurrent use.
type Process struct {
	pid     int
	sockets map[string]map[string]string // by table, then inode
	locks   *string
}

// Of returns a view of a process.
func Of(pid int) *Process { return &Process{pid: pid, sockets: map[string]map[string]string{}} }

func threadPath(tid int, name string) string { return fmt.Sprintf("/proc/%d/task/%[1]d/%s", tid, name) }

func read(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, maxTable))
	return string(data)
}

// field returns the value of a "key: value" line.
func field(text, key string) string {
	_, rest, _ := strings.Cut("\n"+text, "\n"+key+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func descriptorPath(tid, fd int) string { return threadPath(tid, "fd/"+strconv.Itoa(fd)) }

func linkOf(tid, fd int) string {
	link, _ := os.Readlink(descriptorPath(tid, fd))
	return link
}

// File returns the kind of wait that a descriptor makes, and its name. Both are empty if it cannot be read.
func (p *Process) File(tid, fd int) (kind report.WaitKind, name string) {
	switch name = linkOf(tid, fd); {
	case name == "":
		return "", ""
	case strings.HasPrefix(name, "pipe:["):
		return report.OnPipe, name
	case strings.HasPrefix(name, "socket:["):
		return report.OnSocket, p.socketName(tid, fd, name)
	}
	return report.OnFile, name
}

// LockHolder returns the process whose file lock is in the way of a thread's, or 0.
func (p *Process) LockHolder(tid, fd int) int {
	if p.locks == nil {
		p.locks = new(read("/proc/locks"))
	}
	return blockerIn(*p.locks, p.pid, field(read(threadPath(tid, "fdinfo/"+strconv.Itoa(fd))), "ino"))
}

// blockerIn reads /proc/locks, where a lock is followed by those that wait for it:
//
//	1: FLOCK  ADVISORY  WRITE 812 fe:01:5513 0 EOF
//	1: -> FLOCK  ADVISORY  WRITE 815 fe:01:5513 0 EOF
func blockerIn(locks string, waiter int, inode string) int {
	holder := 0
	for line := range strings.Lines(locks) {
		switch fields := strings.Fields(line); {
		case len(fields) < 8:
		case fields[1] != "->":
			holder, _ = strconv.Atoi(fields[4])
		case fields[5] == strconv.Itoa(waiter) && (inode == "" || strings.HasSuffix(fields[6], ":"+inode)):
			return max(holder, 0)
		}
	}
	return 0
}

// Child returns our id for the child that the process knows by id or, if that is not positive, for its only child.
func (p *Process) Child(id int) int {
	children := live.Children(p.pid)
	if id <= 0 && len(children) == 1 {
		return children[0]
	}
	idsOf := func(pid int) []string { return strings.Fields(field(read(threadPath(pid, "status")), "NSpid")) }
	level := len(idsOf(p.pid)) - 1
	for _, child := range children {
		if level <= 0 {
			if child == id {
				return child
			}
		} else if ids := idsOf(child); level < len(ids) && ids[level] == strconv.Itoa(id) {
			return child
		}
	}
	return 0
}

// Runs returns a count that rises whenever a thread is given a processor, or -1 if it is on one or has exited.
func Runs(tid int) int {
	status := read(threadPath(tid, "status"))
	asked, err := strconv.Atoi(field(status, "voluntary_ctxt_switches"))
	forced, _ := strconv.Atoi(field(status, "nonvoluntary_ctxt_switches"))
	if err != nil || strings.HasPrefix(field(status, "State"), "R") {
		return -1
	}
	return asked + forced
}
