package waits

import (
	"strings"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/sockdiag"
	"github.com/pystackx/pystackx/report"
)

// socket looks in the one table that the socket's protocol has. Borrowing the
// descriptor would be quicker, but moves the socket into our control group.
func (p *liveProcess) socket(tid, fd int, link string) (socket procfs.Socket, table string, listed bool) {
	table = map[string]string{
		"TCP": "tcp", "TCPv6": "tcp6", "UDP": "udp", "UDPv6": "udp6", "UNIX": "unix", "UNIX-STREAM": "unix",
	}[procfs.Thread(tid).Descriptor(fd).SocketProtocol()]
	if table != "" && p.sockets[table] == nil {
		p.sockets[table], p.listening[table] = procfs.Thread(tid).Sockets(table), map[uint16]bool{}
		for _, each := range p.sockets[table] {
			if each.Peer.Port() == 0 {
				p.listening[table][each.Local.Port()] = true
			}
		}
	}
	socket, listed = p.sockets[table][strings.Trim(link, "socket:[]")]
	return socket, table, listed
}

func (p *liveProcess) socketName(tid, fd int, link string) string {
	socket, table, listed := p.socket(tid, fd, link)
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

func (p *liveProcess) Peer(tid, fd int) *report.Peer {
	socket, table, listed := p.socket(tid, fd, linkOf(tid, fd))
	if !listed || !strings.HasPrefix(table, "tcp") || socket.Peer.Port() == 0 || p.listening[table][socket.Local.Port()] {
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

// stateOf has the other end only if that is in the same network namespace.
func stateOf(ours, theirs sockdiag.Connection) report.PeerState {
	switch {
	case ours.Connecting:
		return report.Connecting
	case theirs.Established && !theirs.Owned:
		return report.Unaccepted
	case ours.Sent == 0 && ours.Received == 0:
		return report.Unasked
	// Within one tick, only the counts tell who spoke last.
	case ours.Received == 0, ours.SinceSent < ours.SinceReceived, ours.SinceSent == ours.SinceReceived &&
		ours.Sent > ours.Received:
		return report.Unanswered
	}
	return report.Answered
}
