package waits

import (
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/sched"
	"github.com/pystackx/pystackx/internal/sys/sockdiag"
	"github.com/pystackx/pystackx/report"
)

// Descriptors says what is at the other end of a process's descriptors and waits.
type Descriptors interface {
	// File returns the kind of wait that a descriptor makes, and its name. Both are empty if it cannot be read.
	File(tid, fd int) (report.WaitKind, string)
	// Peer returns nil for a socket that has called nobody.
	Peer(tid, fd int) *report.Peer
	// Watched returns how many descriptors an epoll instance has.
	Watched(tid, fd int) int
	// DatabaseLock returns a file that the process has open and another has locked, and that other.
	DatabaseLock(tid int) (name string, holder int)
	// LockHolder returns the process whose file lock is in the way of a thread's, or 0.
	LockHolder(tid, fd int) int
	// Child returns our id for the descendant that the process knows by id or, if that is not positive, for its only child.
	Child(id int) int
	// WriterBehindChild looks in an awaited child, and in what that awaits in turn, for
	// a thread that is blocked on a pipe which only the waiter would read.
	WriterBehindChild(waiter, child int) *report.Writer
	// WriterBehindPipe is the same for a thread that reads one pipe from its child, which has filled another.
	WriterBehindPipe(waiter int, pipe string) *report.Writer
	// Writers returns the processes that have a pipe's writing end.
	Writers(pipe string) []report.Other
	// Children returns those that live, and one that has exited and not been waited for: one that failed, if any did.
	Children() (living []report.Other, zombie int, failed bool)
	// Sharers returns the processes that have a lock in shared memory, or none if there are too many.
	Sharers(lock report.LockID) []report.Other
	// Describe returns a zero PID for a process that has exited.
	Describe(pid int) report.Other
	// Now returns the process's CLOCK_MONOTONIC in seconds, or 0.
	Now() float64
	Close()
}

// liveProcess reads only /proc, and never opens or touches what a descriptor refers to.
type liveProcess struct {
	pid  int
	host *Host
	// These are read once.
	listening   map[string]map[uint16]bool
	family      []int
	relatives   []int
	connections func() *sockdiag.Client
	sharesClock func() bool
	opened      *sockdiag.Client
	sockets     map[string]map[string]procfs.Socket
	locks       *[]procfs.LockWait
}

// LiveDescriptors returns those of a running process. They are not safe for concurrent use.
func LiveDescriptors(pid int, host *Host) Descriptors {
	p := &liveProcess{
		pid: pid, host: host, sockets: map[string]map[string]procfs.Socket{}, listening: map[string]map[uint16]bool{},
		sharesClock: sync.OnceValue(procfs.Process(pid).SharesOurClock),
	}
	p.connections = sync.OnceValue(func() *sockdiag.Client {
		p.opened = sockdiag.Open(pid)
		return p.opened
	})
	return p
}

func (p *liveProcess) Close() { p.opened.Close() }

func (p *liveProcess) Now() float64 {
	if !p.sharesClock() {
		return 0
	}
	return sched.Monotonic().Seconds()
}

func (p *liveProcess) Watched(tid, fd int) int {
	info, _ := procfs.Thread(tid).DescriptorInfo(fd)
	return info.Watched
}

func linkOf(tid, fd int) string { return procfs.Thread(tid).Descriptor(fd).Path() }

func isPipe(link string) bool { return strings.HasPrefix(link, "pipe:[") }

func (p *liveProcess) File(tid, fd int) (report.WaitKind, string) {
	switch link := linkOf(tid, fd); {
	case link == "":
		return "", ""
	case isPipe(link):
		return report.OnPipe, link
	case strings.HasPrefix(link, "socket:["):
		return report.OnSocket, p.socketName(tid, fd, link)
	default:
		return report.OnFile, link
	}
}

func (p *liveProcess) LockHolder(tid, fd int) int {
	if p.locks == nil {
		p.locks = new(procfs.LockWaits())
	}
	file, _ := procfs.Thread(tid).DescriptorInfo(fd)
	for _, wait := range *p.locks {
		if wait.Waiter == p.pid && (file.Inode == 0 || file.Inode == wait.Inode) {
			return wait.Holder
		}
	}
	return 0
}

// DatabaseLock prefers a writer. In a write-ahead log's index, every connection has a shared lock.
func (p *liveProcess) DatabaseLock(tid int) (name string, holder int) {
	locks := procfs.HeldLocks()
	dir := procfs.Thread(tid)
	for _, fd := range dir.Descriptors() {
		stat, _ := dir.Descriptor(fd).Stat()
		for _, lock := range locks {
			if lock.Inode != stat.Ino || lock.Device != unix.Mkdev(stat.Dev_major, stat.Dev_minor) || lock.Holder == p.pid {
				continue
			}
			if file := strings.TrimSuffix(linkOf(tid, fd), "-shm"); lock.Exclusive {
				return file, lock.Holder
			} else if !p.hasOpen(tid, file+"-shm") {
				name = file
				holder = lock.Holder
			}
		}
	}
	return name, holder
}

func (p *liveProcess) hasOpen(tid int, file string) bool {
	return slices.ContainsFunc(procfs.Thread(tid).Descriptors(), func(fd int) bool { return linkOf(tid, fd) == file })
}

// Child looks further down for the workers that a fork server has started.
func (p *liveProcess) Child(id int) int {
	if child := childOf(p.pid, id); child != 0 || id <= 0 {
		return child
	}
	level := max(len(procfs.StatusOf(p.pid).IDs)-1, 0)
	for _, pid := range p.descendants() {
		if ids := procfs.StatusOf(pid).IDs; level < len(ids) && ids[level] == id {
			return pid
		}
	}
	return 0
}

func childOf(parent, id int) int {
	children := procfs.Children(parent)
	if id <= 0 && len(children) == 1 {
		return children[0]
	}
	level := len(procfs.StatusOf(parent).IDs) - 1
	for _, child := range children {
		if level <= 0 {
			if child == id {
				return child
			}
		} else if ids := procfs.StatusOf(child).IDs; level < len(ids) && ids[level] == id {
			return child
		}
	}
	return 0
}
