// Package sockdiag asks the kernel about TCP connections, as ss does. It never touches the sockets themselves.
//
// Begin with [Open] and [Client.Lookup].
package sockdiag

import (
	"encoding/binary"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/osthread"
	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// A Client asks about one network namespace.
type Client struct{ fd int }

// Open returns nil if the kernel cannot be asked about a thread's namespace. A namespace other than ours takes CAP_SYS_ADMIN.
func Open(tid int) *Client {
	open := func() *Client {
		fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
		if err != nil {
			return nil
		}
		return &Client{fd}
	}
	theirs := procfs.Thread(tid).NetworkNamespace()
	if theirs.Path() == procfs.Self().NetworkNamespace().Path() {
		return open()
	}
	opened := make(chan *Client, 1)
	osthread.Disposable(func() {
		defer close(opened)
		if namespace, err := unix.Openat(theirs.Dir, theirs.Name, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			if unix.Setns(namespace, unix.CLONE_NEWNET) == nil {
				opened <- open()
			}
			_ = unix.Close(namespace)
		}
	})
	return <-opened
}

// Close may be called on nil.
func (c *Client) Close() {
	if c != nil {
		_ = unix.Close(c.fd)
	}
}

// A Connection is one end of a TCP connection.
type Connection struct {
	Connecting, Established bool
	// Owned is false until a server has accepted the connection.
	Owned bool
	// SinceSent and SinceReceived are the times since data last passed, to within a tick of the kernel's clock.
	SinceSent, SinceReceived time.Duration
	// Sent and Received count the segments that had data.
	Sent, Received uint32
}

// Lookup returns the end of a connection whose own address is local.
func (c *Client) Lookup(local, peer netip.AddrPort) (Connection, bool) {
	const (
		byFamily    = 20
		wantInfo    = 1 << 1
		requestSize = 72
	)
	if c == nil {
		return Connection{}, false
	}
	// struct nlmsghdr, and struct inet_diag_req_v2.
	request := make([]byte, requestSize)
	binary.NativeEndian.PutUint32(request, requestSize)
	binary.NativeEndian.PutUint16(request[4:], byFamily)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST)
	request[16] = unix.AF_INET
	if local.Addr().Is6() {
		request[16] = unix.AF_INET6
	}
	request[17] = unix.IPPROTO_TCP
	request[18] = wantInfo
	binary.BigEndian.PutUint16(request[24:], local.Port())
	binary.BigEndian.PutUint16(request[26:], peer.Port())
	copy(request[28:], local.Addr().AsSlice())
	copy(request[44:], peer.Addr().AsSlice())
	binary.NativeEndian.PutUint64(request[64:], ^uint64(0)) // no cookie
	if _, err := unix.Write(c.fd, request); err != nil {
		return Connection{}, false
	}
	var reply [1024]byte
	n, _ := unix.Read(c.fd, reply[:])
	messages, _ := syscall.ParseNetlinkMessage(reply[:max(n, 0)])
	if len(messages) == 0 || messages[0].Header.Type != byFamily {
		return Connection{}, false
	}
	return parse(messages[0].Data)
}

// parse reads struct inet_diag_msg, and the struct tcp_info among the attributes that follow it.
func parse(message []byte) (found Connection, ok bool) {
	const (
		messageSize   = 72
		stateAt       = 1
		inodeAt       = 68
		infoAttribute = 2
	)
	const (
		lastSentAt     = 44
		lastReceivedAt = 52
		segmentsInAt   = 152
		segmentsOutAt  = 156
	)
	if len(message) < messageSize {
		return found, false
	}
	found.Connecting = message[stateAt] == unix.BPF_TCP_SYN_SENT
	found.Established = message[stateAt] == unix.BPF_TCP_ESTABLISHED
	found.Owned = binary.NativeEndian.Uint32(message[inodeAt:]) != 0
	for rest := message[messageSize:]; len(rest) >= unix.SizeofRtAttr; {
		size := int(binary.NativeEndian.Uint16(rest))
		if size < unix.SizeofRtAttr || size > len(rest) {
			break
		}
		attribute := binary.NativeEndian.Uint16(rest[2:])
		info := rest[unix.SizeofRtAttr:size]
		if attribute == infoAttribute && len(info) >= segmentsOutAt+4 {
			field := func(at int) uint32 { return binary.NativeEndian.Uint32(info[at:]) }
			found.SinceSent = time.Duration(field(lastSentAt)) * time.Millisecond
			found.SinceReceived = time.Duration(field(lastReceivedAt)) * time.Millisecond
			found.Sent = field(segmentsOutAt)
			found.Received = field(segmentsInAt)
		}
		rest = rest[min((size+3)&^3, len(rest)):]
	}
	return found, true
}
