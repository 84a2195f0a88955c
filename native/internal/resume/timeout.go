package resume

import (
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/sched"
	"github.com/pystackx/pystackx/native"
)

// noTimeout is for a call that waits for ever, or until a time of day that a repeat will keep.
const noTimeout = time.Duration(-1)

// A limit is how long a call may wait, and what it returns after that.
type limit struct {
	timeout time.Duration
	result  int64
}

// limitOf finds a call's time-out.
func (p planner) limitOf(c *call) (l limit, err error) {
	const futexWait, futexCommand = 0, 0x7f
	memory := p.memory
	l = limit{timeout: noTimeout, result: -int64(unix.EAGAIN)}
	switch c.Name {
	case "epoll_wait", "epoll_pwait":
		l = limit{timeout: milliseconds(c.Args[3])}
	case "poll":
		l = limit{timeout: milliseconds(c.Args[2])}
	case "nanosleep":
		l, err = sleepLimit(memory, c.Args[0], c.Args[1])
	case "clock_nanosleep":
		l, err = sleepLimit(memory, c.Args[2], c.Args[3])
	case "futex":
		if c.Args[1]&futexCommand == futexWait { // the other commands take a time of day
			l.result = -int64(unix.ETIMEDOUT)
			l.timeout, err = readTimeout(memory, c.Args[3])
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
	case "read", "readv", "preadv2", "recvfrom", "recvmsg", "recvmmsg", "accept", "accept4":
		l, err = p.receiveLimit(c.Args[0])
	case "connect":
		l, err = p.sendLimit(c.Args[0])
		l.result = connectTimeoutResult(c, memory)
	case "write", "writev", "pwritev2", "sendto", "sendmsg", "sendmmsg", "sendfile":
		l, err = p.sendLimit(c.Args[0])
	case "splice":
		if l, err = p.sendLimit(c.Args[2]); l.timeout == noTimeout && err == nil {
			l, err = p.receiveLimit(c.Args[0])
		}
	}
	return l, err
}

func milliseconds(argument uint64) time.Duration {
	return max(time.Duration(int32(argument))*time.Millisecond, noTimeout)
}

// sleepLimit has none for a sleep whose request the kernel has replaced with the time that is left.
func sleepLimit(memory native.Memory, request, left uint64) (l limit, err error) {
	if request == left {
		return limit{timeout: noTimeout}, nil
	}
	l.timeout, err = readTimeout(memory, request)
	return l, err
}

func (p planner) receiveLimit(descriptor uint64) (limit, error) {
	settings, err := p.settingsIfAny(descriptor)
	switch {
	case settings.terminal && settings.least > 0: // its timer starts only with the first byte
		return limit{timeout: noTimeout}, err
	case settings.terminal:
		return limit{timeout: cmp.Or(settings.receiveTimeout, noTimeout)}, err
	}
	return limit{cmp.Or(settings.receiveTimeout, noTimeout), -int64(unix.EAGAIN)}, err
}

func (p planner) sendLimit(descriptor uint64) (limit, error) {
	settings, err := p.settingsIfAny(descriptor)
	return limit{cmp.Or(settings.sendTimeout, noTimeout), -int64(unix.EAGAIN)}, err
}

func (p planner) settingsIfAny(descriptor uint64) (fileSettings, error) {
	if !p.file(descriptor).hasSettings() {
		return fileSettings{}, nil
	}
	return p.settings(descriptor)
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

// monotonicNow is in nanoseconds, as deadlines are kept.
func monotonicNow() int64 { return int64(sched.Monotonic()) }
