package waits

import (
	"strings"

	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/report"
)

// Descriptors says what is at the other end of a process's descriptors and waits.
type Descriptors interface {
	// File returns the kind of wait that a descriptor makes, and its name. Both are empty if it cannot be read.
	File(tid, fd int) (report.WaitKind, string)
	// LockHolder returns the process whose file lock is in the way of a thread's, or 0.
	LockHolder(tid, fd int) int
	// Child returns our id for the child that the process knows by id or, if that is not positive, for its only child.
	Child(id int) int
	// WriterBehindChild looks in an awaited child, and in what that awaits in turn, for
	// a thread that is blocked on a pipe which only the waiter would read.
	WriterBehindChild(waiter, child int) *report.Writer
	// WriterBehindPipe is the same for a thread that reads one pipe from its child, which has filled another.
	WriterBehindPipe(waiter int, pipe string) *report.Writer
}

// liveProcess reads only /proc, and never opens or touches what a descriptor refers to.
type liveProcess struct {
	pid int
	// These tables are read once.
	sockets map[string]map[string]procfs.Socket
	locks   *[]procfs.LockWait
}

// LiveDescriptors returns those of a running process. They are not safe for concurrent use.
func LiveDescriptors(pid int) Descriptors {
	return &liveProcess{pid: pid, sockets: map[string]map[string]procfs.Socket{}}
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

// socketName looks in the one table that the socket's protocol has. Borrowing the
// descriptor would be quicker, but moves the socket into our control group.
func (p *liveProcess) socketName(tid, fd int, link string) string {
	table := map[string]string{
		"TCP": "tcp", "TCPv6": "tcp6", "UDP": "udp", "UDPv6": "udp6", "UNIX": "unix", "UNIX-STREAM": "unix",
	}[procfs.Thread(tid).Descriptor(fd).SocketProtocol()]
	if table != "" && p.sockets[table] == nil {
		p.sockets[table] = procfs.Thread(tid).Sockets(table)
	}
	socket, listed := p.sockets[table][strings.Trim(link, "socket:[]")]
	switch protocol := strings.TrimSuffix(table, "6"); {
	case !listed:
		return link
	case table == "unix":
		return "unix " + socket.Path
	case socket.Peer.Port() == 0:
		return protocol + " " + socket.Local.String()
	default:
		return protocol + " " + socket.Local.String() + " → " + socket.Peer.String()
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

func (p *liveProcess) Child(id int) int { return childOf(p.pid, id) }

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
