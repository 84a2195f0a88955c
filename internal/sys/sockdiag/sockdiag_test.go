package sockdiag

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/testbed"
)

func TestBothEndsOfAConnection(t *testing.T) {
	client := Open(unix.Getpid())
	defer client.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	defer func() { _ = listener.Close() }()
	caller, err := net.Dial("tcp", listener.Addr().String())
	testbed.Check(t, err)
	defer func() { _ = caller.Close() }()
	_, err = caller.Write([]byte("hello"))
	testbed.Check(t, err)
	local := caller.LocalAddr().(*net.TCPAddr).AddrPort()
	peer := caller.RemoteAddr().(*net.TCPAddr).AddrPort()
	ours, found := client.Lookup(local, peer)
	if !found {
		testbed.Missing(t, "a kernel with tcp_diag")
	}
	if theirs, _ := client.Lookup(peer, local); !ours.Established || !ours.Owned || ours.Sent != 1 || ours.Received != 0 || theirs.Owned {
		t.Errorf("%+v, %+v", ours, theirs)
	}
	accepted, err := listener.Accept()
	testbed.Check(t, err)
	defer func() { _ = accepted.Close() }()
	if theirs, _ := client.Lookup(peer, local); !theirs.Owned || !theirs.Established {
		t.Errorf("%+v", theirs)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(append(make([]byte, 72), append([]byte{200, 0, 2, 0}, make([]byte, 196)...)...))
	f.Fuzz(func(t *testing.T, message []byte) {
		if found, _ := parse(message); found.SinceSent < 0 || found.Connecting && found.Established {
			t.Errorf("%+v", found)
		}
	})
}
