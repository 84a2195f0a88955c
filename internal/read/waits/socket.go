package waits

import (
	"strings"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/sockdiag"
	"github.com/pystackx/pystackx/report"
)

// A socketTable is one of the kernel's lists of sockets.
type socketTable struct {
	// name is such as "tcp6".
	name    string
	byInode map[string]procfs.Socket
	// listening has the ports on which a server listens.
	listening map[uint16]bool
}

// tableNameOf returns nothing for a protocol whose table is not read.
func tableNameOf(protocol string) string {
	switch protocol {
	case "TCP":
		return "tcp"
	case "TCPv6":
		return "tcp6"
	case "UDP":
		return "udp"
	case "UDPv6":
		return "udp6"
	case "UNIX", "UNIX-STREAM":
		return "unix"
	}
	return ""
}

// socket looks in the one table that the socket's protocol has, and returns no table if the socket is not listed.
// Borrowing the descriptor would be quicker, but moves the socket into our control group.
func (p *liveProcess) socket(tid, fd int, link string) (procfs.Socket, *socketTable) {
	thread := procfs.Thread(tid)
	name := tableNameOf(thread.Descriptor(fd).SocketProtocol())
	if name == "" {
		return procfs.Socket{}, nil
	}
	if p.sockets[name] == nil {
		p.sockets[name] = readSocketTable(thread, name)
	}
	inode := strings.Trim(link, "socket:[]")
	socket, listed := p.sockets[name].byInode[inode]
	if !listed {
		return procfs.Socket{}, nil
	}
	return socket, p.sockets[name]
}

func readSocketTable(thread procfs.Dir, name string) *socketTable {
	table := &socketTable{name: name, byInode: thread.Sockets(name), listening: map[uint16]bool{}}
	for _, socket := range table.byInode {
		if socket.Peer.Port() == 0 {
			table.listening[socket.Local.Port()] = true
		}
	}
	return table
}

func (p *liveProcess) socketName(tid, fd int, link string) string {
	socket, table := p.socket(tid, fd, link)
	if table == nil {
		return link
	}
	switch protocol := strings.TrimSuffix(table.name, "6"); {
	case protocol == "unix":
		return "unix " + socket.Path
	case socket.Peer.Port() == 0:
		return protocol + " " + socket.Local.String()
	default:
		return protocol + " " + socket.Local.String() + " → " + socket.Peer.String()
	}
}

func (p *liveProcess) Peer(tid, fd int) *report.Peer {
	socket, table := p.socket(tid, fd, linkOf(tid, fd))
	if table == nil || !strings.HasPrefix(table.name, "tcp") {
		return nil
	}
	isServer := socket.Peer.Port() == 0 || table.listening[socket.Local.Port()]
	if isServer {
		return nil
	}
	peer := &report.Peer{Address: socket.Peer.String()}
	if ours, found := p.connections().Lookup(socket.Local, socket.Peer); found {
		theirs, _ := p.connections().Lookup(socket.Peer, socket.Local)
		peer.State = stateOf(ours, theirs)
		if !ours.Connecting {
			peer.SilentSeconds = Seconds(min(ours.SinceSent, ours.SinceReceived))
		}
	}
	return peer
}

// stateOf takes the two ends of a connection. theirs is zero unless the peer is in the same network namespace.
func stateOf(ours, theirs sockdiag.Connection) report.PeerState {
	spokeLast := ours.SinceSent < ours.SinceReceived
	if ours.SinceSent == ours.SinceReceived {
		spokeLast = ours.Sent > ours.Received // within one tick, only the counts tell
	}
	switch {
	case ours.Connecting:
		return report.Connecting
	case theirs.Established && !theirs.Owned:
		return report.Unaccepted
	case ours.Sent == 0 && ours.Received == 0:
		return report.Unasked
	case ours.Received == 0, spokeLast:
		return report.Unanswered
	}
	return report.Answered
}
