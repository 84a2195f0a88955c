package live

import (
	"debug/elf"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// registerSet is a thread's general registers, as the kernel lays them out.
type registerSet struct{ unix.PtraceRegs }

func (r *registerSet) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(r)), unsafe.Sizeof(*r))
}

func transfer(request, tid int, set elf.NType, data []byte) error {
	vector := unix.Iovec{Base: &data[0], Len: uint64(len(data))}
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), uintptr(set), uintptr(unsafe.Pointer(&vector)), 0, 0)
	if errno != 0 {
		return errno
	}
	if vector.Len != uint64(len(data)) {
		return errors.New("the thread runs 32-bit code")
	}
	return nil
}

// stoppedCode is the memory of a thread in a ptrace stop, for a few bytes.
type stoppedCode int

func (tid stoppedCode) Read(addr native.Addr, p []byte) error {
	_, err := unix.PtracePeekText(int(tid), uintptr(addr), p)
	return err
}

// stoppedThread reads the registers of a thread in a ptrace stop.
func stoppedThread(tid int) (native.Thread, *registerSet, error) {
	regs := &registerSet{}
	if err := transfer(unix.PTRACE_GETREGSET, tid, elf.NT_PRSTATUS, regs.bytes()); err != nil {
		return native.Thread{}, nil, err
	}
	thread, err := hostArch.ThreadFromKernel(regs.bytes())
	hostArch.FindSyscall(&thread, stoppedCode(tid))
	thread.TID, thread.Paused, thread.Pointer = tid, true, threadPointer(tid, thread)
	return thread, regs, err
}

// childEvent is siginfo_t as waitid fills it in.
type childEvent struct {
	_      [2]int32
	code   int32
	_      int32
	pid    int32
	_      uint32
	status int32
	_      [100]byte
}

// Values of childEvent.code.
const childKilled, childTrapped = 2, 4

func waitFor(kind, id, options int) (event childEvent, err error) {
	if _, _, errno := unix.Syscall6(unix.SYS_WAITID, uintptr(kind), uintptr(id), uintptr(unsafe.Pointer(&event)), uintptr(options|unix.WALL), 0, 0); errno != 0 {
		return event, errno
	}
	return event, nil
}

// signal returns the signal that the thread was about to receive, or 0 for any other stop.
func (e *childEvent) signal() unix.Signal {
	if e.status>>8 != 0 {
		return 0
	}
	return unix.Signal(e.status)
}

// pollStop looks for a stop and leaves it unconsumed. Consuming it would make the
// kernel forget the thread's signal, which would be lost if pystackx were killed then.
func pollStop(tid int) (event childEvent, stopped bool, err error) {
	event, err = waitFor(unix.P_PID, tid, unix.WSTOPPED|unix.WEXITED|unix.WNOHANG|unix.WNOWAIT)
	if err != nil || event.pid != 0 && event.code != childTrapped {
		return event, false, native.ErrGone
	}
	return event, event.pid != 0, nil
}
