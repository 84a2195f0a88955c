package live

import (
	"encoding/binary"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

// noTimeout is for a call that waits for ever, or until a time of day that a repeat will keep.
const noTimeout = time.Duration(-1)

// A limit is how long a call may wait, and what it returns after that.
type limit struct {
	timeout time.Duration
	result  int64
}

// limitOf finds a call's time-out. socket reads SO_RCVTIMEO or SO_SNDTIMEO of one of its descriptors.
func limitOf(c *call, memory native.Memory, socket func(descriptor uint64, option int) (time.Duration, error)) (l limit, err error) {
	l = limit{timeout: noTimeout, result: -int64(unix.EAGAIN)}
	switch c.Name {
	case "epoll_wait", "epoll_pwait":
		if l.result = 0; int32(c.Args[3]) >= 0 {
			l.timeout = time.Duration(int32(c.Args[3])) * time.Millisecond
		}
	case "epoll_pwait2":
		l.result = 0
		l.timeout, err = readTimeout(memory, c.Args[3])
	case "io_getevents":
		l.result = 0
		l.timeout, err = readTimeout(memory, c.Args[4])
	case "rt_sigtimedwait":
		l.timeout, err = readTimeout(memory, c.Args[2])
	case "semtimedop":
		l.timeout, err = readTimeout(memory, c.Args[3])
	case "io_uring_enter":
		l.result = -int64(unix.ETIME)
		l.timeout, err = ringTimeout(c, memory)
	case "read", "readv", "recvfrom", "recvmsg", "recvmmsg", "accept", "accept4":
		l.timeout, err = socket(c.Args[0], unix.SO_RCVTIMEO)
	case "connect":
		l.result = connectTimeoutResult(c, memory)
		l.timeout, err = socket(c.Args[0], unix.SO_SNDTIMEO)
	case "write", "writev", "pwritev2", "sendto", "sendmsg", "sendmmsg", "sendfile":
		l.timeout, err = socket(c.Args[0], unix.SO_SNDTIMEO)
	case "splice":
		if l.timeout, err = socket(c.Args[2], unix.SO_SNDTIMEO); l.timeout == noTimeout && err == nil {
			l.timeout, err = socket(c.Args[0], unix.SO_RCVTIMEO)
		}
	}
	if c.result >= 0 {
		l.result = c.result
	}
	return l, err
}

// readTimeout reads a struct timespec, to which NULL is for ever.
func readTimeout(memory native.Memory, addr uint64) (time.Duration, error) {
	if addr == 0 {
		return noTimeout, nil
	}
	var value [16]byte
	err := memory.Read(native.Addr(addr), value[:])
	seconds := binary.LittleEndian.Uint64(value[:])
	if err != nil || seconds > math.MaxInt32 {
		return noTimeout, err
	}
	return time.Duration(seconds)*time.Second + time.Duration(binary.LittleEndian.Uint32(value[8:])), nil
}

func ringTimeout(c *call, memory native.Memory) (time.Duration, error) {
	const timeoutField = 16 // of struct io_uring_getevents_arg
	switch flags := c.Args[3]; {
	case flags&enterExtraArgument == 0, flags&enterAbsolute != 0:
		return noTimeout, nil
	case flags&enterReg != 0:
		return noTimeout, unix.ENOTSUP
	}
	addr, err := native.ReadPointer(memory, native.Addr(c.Args[4]+timeoutField))
	if err != nil {
		return noTimeout, err
	}
	return readTimeout(memory, uint64(addr))
}

func connectTimeoutResult(c *call, memory native.Memory) int64 {
	var family [2]byte
	if memory.Read(native.Addr(c.Args[1]), family[:]) == nil && binary.LittleEndian.Uint16(family[:]) == unix.AF_UNIX {
		return -int64(unix.EAGAIN)
	}
	return -int64(unix.EINPROGRESS)
}

func monotonicNow() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return now.Nano()
}
