package live

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/procfs"
)

// An openFile is what a cut call's fate depends on, of the file behind a descriptor.
type openFile struct {
	// kind is one of the S_IF constants, or 0 if we may not look.
	kind     uint32
	major    uint32 // of a device
	blocking bool
	// stream is set for a socket that is known to keep no message boundaries.
	stream bool
}

// memoryDevices is the major number of /dev/zero and /dev/urandom.
const memoryDevices = 1

func describeFile(tid int, descriptor uint64) openFile {
	dir, fd := procfs.Process(tid), int(int32(descriptor))
	file, link := openFile{blocking: true}, dir.Descriptor(fd)
	switch name := link.Path(); {
	case name == "":
		return file
	case strings.HasPrefix(name, "pipe:"):
		file.kind = unix.S_IFIFO
	case strings.HasPrefix(name, "socket:"):
		file.kind, file.stream = unix.S_IFSOCK, isStream(tid, descriptor, link)
	default:
		if stat, err := link.Stat(); err == nil {
			file.kind, file.major = uint32(stat.Mode)&unix.S_IFMT, stat.Rdev_major
		}
	}
	info, _ := dir.DescriptorInfo(fd)
	file.blocking = info.Flags&unix.O_NONBLOCK == 0
	return file
}

func isStream(tid int, descriptor uint64, link procfs.Link) (stream bool) {
	switch link.SocketProtocol() {
	case "TCP", "TCPv6", "MPTCP", "MPTCPv6", "UNIX-STREAM":
		return true
	case "UNIX": // before Linux 5.15, any of its kinds
		_ = withSocket(tid, descriptor, func(fd int) error {
			kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
			stream = kind == unix.SOCK_STREAM
			return err
		})
	}
	return stream
}

// socketTimeout reads SO_RCVTIMEO or SO_SNDTIMEO. 0 means none.
func socketTimeout(tid int, descriptor uint64, option int) (timeout time.Duration, err error) {
	err = withSocket(tid, descriptor, func(fd int) error {
		value, err := unix.GetsockoptTimeval(fd, unix.SOL_SOCKET, option)
		timeout = time.Duration(value.Nano())
		return err
	})
	return timeout, err
}

// withSocket borrows a descriptor, which takes Linux 5.6 and, in Docker, CAP_SYS_PTRACE.
func withSocket(tid int, descriptor uint64, use func(fd int) error) error {
	process, err := unix.PidfdOpen(procfs.StatusOf(tid).Process, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(process) }()
	fd, err := unix.PidfdGetfd(process, int(int32(descriptor)), 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	return use(fd)
}
