// Package perf takes samples of threads' registers and stacks from the kernel's
// perf events, for [native.Unwinder]. It never stops a thread, and touches nothing of a target but its perf events.
//
// Begin reading at [Open] for a whole recording, or at [Once] for a single sample.
package perf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// stackSize is the most that the kernel copies.
const stackSize = 65528

// Events samples threads by the processor time that they use. It is not safe for concurrent use.
type Events struct {
	attributes unix.PerfEventAttr
	// There is a ring for each processor, as only then may new threads inherit the events.
	rings  []*ring
	polled []unix.PollFd
	events []int
	// overflows is the part of Lost that the rings had no room for.
	overflows int
	// UserOnly is set if the kernel does not allow samples of the time spent in system calls.
	UserOnly bool
	// Lost counts the samples that the kernel had no room for, or gave without registers. Close adds the last losses.
	Lost int
}

// Open prepares for a sample in each period. If the kernel refuses, the error names the setting.
func Open(period time.Duration) (*Events, error) {
	e := &Events{attributes: sampling(period)}
	e.attributes.Bits |= unix.PerfBitInherit
	e.attributes.Read_format = unix.PERF_FORMAT_LOST
	var err error
	// All rings share one allowance of locked memory, so a size must fit on every processor or on none.
	for size := largestRing; size >= smallestRing; size /= 2 {
		if e.rings, err = openRings(size); !errors.Is(err, errLockedMemory) {
			break
		}
	}
	if err != nil {
		return nil, explain(err)
	}
	for _, r := range e.rings {
		e.polled = append(e.polled, unix.PollFd{Fd: int32(r.fd), Events: unix.POLLIN})
	}
	return e, nil
}

// Follow samples a thread, and all the threads and processes that it starts from now on. A thread that has exited is no error.
func (e *Events) Follow(tid int) error {
	for _, r := range e.rings {
		fd, err := e.open(tid, r.cpu)
		if errors.Is(err, unix.ESRCH) {
			return nil
		}
		if err == nil {
			e.events = append(e.events, fd)
			err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, r.fd)
		}
		if err != nil {
			return explain(err)
		}
	}
	return nil
}

// open asks for less if the kernel refuses, now and from then on.
func (e *Events) open(tid, cpu int) (int, error) {
	for {
		fd, err := unix.PerfEventOpen(&e.attributes, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINVAL) && e.attributes.Read_format != 0: // before Linux 6.0
			e.attributes.Read_format = 0
		case errors.Is(err, unix.EACCES) && !e.UserOnly:
			e.UserOnly = true
			e.attributes.Bits |= unix.PerfBitExcludeKernel
		default:
			return fd, err
		}
	}
}

// Read waits for samples for at most patience, and passes on the samples that have come. Each sample is valid only
// during its call of use.
func (e *Events) Read(patience time.Duration, use func(*Sample)) {
	timeout := unix.NsecToTimespec(int64(patience))
	_, _ = unix.Ppoll(e.polled, &timeout, nil) // the rings say all that matters
	for _, r := range e.rings {
		r.drain(func(kind uint32, body []byte) {
			sample, ok := hostRegisters().parse(body)
			if kind == unix.PERF_RECORD_SAMPLE && ok {
				use(&sample)
				return
			}
			lost := lostIn(kind, body)
			e.Lost += lost
			if kind == unix.PERF_RECORD_LOST {
				e.overflows += lost
			}
		})
	}
}

// Close ends the sampling.
func (e *Events) Close() {
	// A ring tells of a loss only with its next sample, which never comes if the threads have left its processor.
	overflows := 0
	for _, fd := range e.events {
		overflows += overflowsOf(fd)
		_ = unix.Close(fd)
	}
	e.Lost += max(overflows-e.overflows, 0)
	for _, r := range e.rings {
		r.close()
	}
	e.events = nil
	e.rings = nil
	e.polled = nil
}

// overflowsOf reads the kernel's own count of an event's lost samples. It is 0 where there is none.
func overflowsOf(event int) int {
	var counts [16]byte // the event's value, then its losses
	_, _ = unix.Read(event, counts[:])
	return int(binary.NativeEndian.Uint64(counts[8:]))
}

var errLockedMemory = errors.New("kernel.perf_event_mlock_kb and ulimit -l leave too little locked memory for the samples; " +
	"raise either, or add CAP_IPC_LOCK (docker: --cap-add IPC_LOCK)")

func explain(err error) error {
	level := procfs.Setting("kernel.perf_event_paranoid")
	filtered := procfs.StatusOf(os.Getpid()).Seccomp
	return fmt.Errorf("perf events are refused: %s; without --perf, none are needed", cause(err, level, filtered))
}

func cause(err error, paranoid string, filtered bool) string {
	switch refused := errors.Is(err, os.ErrPermission); {
	case errors.Is(err, errLockedMemory):
		return err.Error()
	case errors.Is(err, unix.EMFILE):
		return "each thread takes a descriptor for each processor, which passes ulimit -n; raise that"
	case paranoid == "":
		return "this kernel was built without CONFIG_PERF_EVENTS"
	case errors.Is(err, unix.EACCES) && paranoid > "2":
		return "kernel.perf_event_paranoid is " + paranoid + "; set it to 2 or less, or run pystackx with sudo"
	case filtered && (refused || errors.Is(err, unix.ENOSYS)):
		return "the seccomp filter that pystackx runs under forbids perf_event_open; allow it, or add CAP_PERFMON (docker: --cap-add PERFMON)"
	case refused:
		return "kernel.perf_event_paranoid is " + paranoid + ", which allows them, so the cause is probably SELinux, AppArmor or the process's owner; run pystackx with sudo"
	}
	return "perf_event_open: " + err.Error()
}
