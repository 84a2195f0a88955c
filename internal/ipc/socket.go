package ipc

import (
	"cmp"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// socketName looks in the one table that the socket's protocol has. Borrowing the
// descriptor would be quicker, but moves the socket into our control group.
func (p *Process) socketName(tid, fd int, link string) string {
	protocol := make([]byte, 32)
	n, _ := unix.Getxattr(descriptorPath(tid, fd), "system.sockprotoname", protocol)
	table := map[string]string{
		"TCP": "tcp", "TCPv6": "tcp6", "UDP": "udp", "UDPv6": "udp6", "UNIX": "unix", "UNIX-STREAM": "unix",
	}[strings.TrimRight(string(protocol[:max(n, 0)]), "\x00")]
	if table != "" && p.sockets[table] == nil {
		p.sockets[table] = parseSockets(table, read(threadPath(tid, "net/"+table)))
	}
	return cmp.Or(p.sockets[table][strings.Trim(link, "socket:[]")], link)
}

// parseSockets returns names by inode.
func parseSockets(table, text string) map[string]string {
	names := map[string]string{}
	for line := range strings.Lines(text) {
		switch fields := strings.Fields(line); {
		case table == "unix" && len(fields) > 7:
			names[fields[6]] = "unix " + strings.Join(fields[7:], " ")
		case table != "unix" && len(fields) > 9:
			name := strings.TrimSuffix(table, "6") + " " + parseEndpoint(fields[1]).String()
			if peer := parseEndpoint(fields[2]); peer.Port() != 0 {
				name += " → " + peer.String()
			}
			names[fields[9]] = name
		}
	}
	return names
}

// parseEndpoint reads such as "0100007F:1F90", where each word of the address is little-endian.
func parseEndpoint(text string) netip.AddrPort {
	digits, portDigits, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(digits)
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	address, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portDigits, 16, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}
