package ptrace

import (
	"encoding/binary"
	"errors"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
)

// Event is siginfo_t as waitid fills it in.
type Event struct {
	_      [2]int32
	Code   int32
	_      int32
	TID    int32
	_      uint32
	Status int32
	_      [100]byte
}

// Values of Event.Code.
const Killed, Trapped, childStopped = 2, 4, 5

// CallStop is the status of a thread that is entering or leaving a system call, under PTRACE_O_TRACESYSGOOD.
// Without that option the status would be SIGTRAP, which the thread would be sent if its tracer died then.
const CallStop = int32(unix.SIGTRAP) | 0x80

// Wait is waitid, for threads and processes alike.
func Wait(kind, id, options int) (event Event, err error) {
	if _, _, errno := unix.Syscall6(unix.SYS_WAITID, uintptr(kind), uintptr(id), uintptr(unsafe.Pointer(&event)),
		uintptr(options|unix.WALL), 0, 0); errno != 0 {
		return event, errno
	}
	if event.Code == Killed && event.Status == misreportedStop {
		event.correctStop()
	}
	return event, nil
}

// misreportedStop is the signal of which gVisor's waitid says that any stopped child has died. There is no such signal.
const misreportedStop = 0x7f

func (e *Event) correctStop() {
	info, err := SignalInfo(int(e.TID))
	signal := int32(binary.LittleEndian.Uint32(info[:]))
	code := int32(binary.LittleEndian.Uint32(info[8:]))
	switch {
	case err != nil:
		e.Code = childStopped
		e.Status = int32(unix.SIGSTOP)
	case code>>8 > 0 && code&0xff == signal, code == CallStop: // a ptrace event
		e.Code = Trapped
		e.Status = code
	default:
		e.Code = Trapped
		e.Status = signal
	}
}

// SignalInfo returns the siginfo_t of the signal that a thread has stopped with.
func SignalInfo(tid int) (info [128]byte, err error) {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0,
		uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno != 0 {
		return info, errno
	}
	return info, nil
}

// HasSharedSignal reports whether a signal to the whole process has yet to be taken by a thread.
func HasSharedSignal(tid int) bool {
	var info [128]byte
	query := struct {
		offset       uint64
		flags, count uint32
	}{flags: unix.PTRACE_PEEKSIGINFO_SHARED, count: 1}
	found, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_PEEKSIGINFO, uintptr(tid),
		uintptr(unsafe.Pointer(&query)), uintptr(unsafe.Pointer(&info)), 0, 0)
	return errno == 0 && found > 0
}

// Signal returns the signal that the thread was about to receive, or 0 for any other stop.
func (e *Event) Signal() unix.Signal {
	if e.Status>>8 != 0 || e.Status == CallStop {
		return 0
	}
	return unix.Signal(e.Status)
}

// PollStop looks for a stop and leaves it unconsumed. Consuming it would make the
// kernel forget the thread's signal, which would be lost if pystackx were killed then.
func PollStop(tid int) (event Event, stopped bool, err error) {
	event, err = Wait(unix.P_PID, tid, unix.WSTOPPED|unix.WEXITED|unix.WNOHANG|unix.WNOWAIT)
	if errors.Is(err, unix.ECHILD) || event.TID != 0 && event.Code != Trapped {
		return event, false, native.ErrGone
	}
	return event, event.TID != 0, err
}

// CutsOnlyWhenTraced is true of our own stops, and of a signal that an untraced thread would never have noticed.
func CutsOnlyWhenTraced(tid int, event Event) bool {
	if signal := event.Signal(); signal != 0 {
		return procfs.StatusOf(tid).Discarded().Has(signal)
	}
	return event.Status == unix.PTRACE_EVENT_STOP<<8|int32(unix.SIGTRAP)
}

// Pause is finer than time.Sleep, whose timers round up to a millisecond.
func Pause(d time.Duration) {
	length := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&length, nil)
}
