package live

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/trampoline"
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
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), uintptr(set),
		uintptr(unsafe.Pointer(&vector)), 0, 0)
	if errno != 0 {
		return errno
	}
	if vector.Len != uint64(len(data)) {
		return errors.New("the thread runs 32-bit code")
	}
	return nil
}

func (r *registerSet) load(tid int) error {
	return transfer(unix.PTRACE_GETREGSET, tid, elf.NT_PRSTATUS, r.bytes())
}

func (r *registerSet) store(tid int) error {
	return transfer(unix.PTRACE_SETREGSET, tid, elf.NT_PRSTATUS, r.bytes())
}

// stoppedMemory is the memory of a thread in a ptrace stop. ptrace moves a word at a time, and
// is the way where the system calls for more are missing or refused.
type stoppedMemory int

func (tid stoppedMemory) Read(addr native.Addr, p []byte) error {
	const fewWords = 16
	if len(p) > fewWords {
		if err := moveMemory(false, int(tid), addr, p); !isRefusal(err) {
			return err
		}
	}
	_, err := unix.PtracePeekText(int(tid), uintptr(addr), p)
	return err
}

func (tid stoppedMemory) write(addr native.Addr, p []byte) error {
	err := moveMemory(true, int(tid), addr, p)
	if isRefusal(err) {
		_, err = unix.PtracePokeData(int(tid), uintptr(addr), p)
	}
	return err
}

// stoppedThread reads the registers of a thread in a ptrace stop.
func stoppedThread(tid int) (native.Thread, *registerSet, error) {
	regs := &registerSet{}
	if err := regs.load(tid); err != nil {
		return native.Thread{}, nil, err
	}
	thread, err := hostArch.ThreadFromKernel(regs.bytes())
	hostArch.FindSyscall(&thread, stoppedMemory(tid))
	thread.TID = tid
	thread.Paused = true
	thread.Pointer = regs.threadPointer(tid)
	return trampoline.Outside(hostArch, stoppedMemory(tid), thread), regs, err
}

// vectorsOf returns a stopped thread's floating-point registers, or nil.
func vectorsOf(tid int) *native.Vectors {
	set := make([]byte, 512) // all that matters of either architecture's
	if transfer(unix.PTRACE_GETREGSET, tid, elf.NT_FPREGSET, set) != nil {
		return nil
	}
	return hostArch.VectorsFromKernel(set)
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
const childKilled, childTrapped, childStopped = 2, 4, 5

// callStop is the status of a thread that is entering or leaving a system call, under PTRACE_O_TRACESYSGOOD.
// Without that option the status would be SIGTRAP, which the thread would be sent if its tracer died then.
const callStop = int32(unix.SIGTRAP) | 0x80

func waitFor(kind, id, options int) (event childEvent, err error) {
	if _, _, errno := unix.Syscall6(unix.SYS_WAITID, uintptr(kind), uintptr(id), uintptr(unsafe.Pointer(&event)),
		uintptr(options|unix.WALL), 0, 0); errno != 0 {
		return event, errno
	}
	if event.code == childKilled && event.status == misreportedStop {
		event.correctStop()
	}
	return event, nil
}

// misreportedStop is the signal of which gVisor's waitid says that any stopped child has died. There is no such signal.
const misreportedStop = 0x7f

func (e *childEvent) correctStop() {
	info, err := signalInfo(int(e.pid))
	signal := int32(binary.LittleEndian.Uint32(info[:]))
	code := int32(binary.LittleEndian.Uint32(info[8:]))
	switch {
	case err != nil:
		e.code = childStopped
		e.status = int32(unix.SIGSTOP)
	case code>>8 > 0 && code&0xff == signal, code == callStop: // a ptrace event
		e.code, e.status = childTrapped, code
	default:
		e.code = childTrapped
		e.status = signal
	}
}

func signalInfo(tid int) (info [128]byte, err error) {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0,
		uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno != 0 {
		return info, errno
	}
	return info, nil
}

// hasSharedSignal reports whether a signal to the whole process has yet to be taken by a thread.
func hasSharedSignal(tid int) bool {
	var info [128]byte
	query := struct {
		offset       uint64
		flags, count uint32
	}{flags: unix.PTRACE_PEEKSIGINFO_SHARED, count: 1}
	found, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_PEEKSIGINFO, uintptr(tid),
		uintptr(unsafe.Pointer(&query)), uintptr(unsafe.Pointer(&info)), 0, 0)
	return errno == 0 && found > 0
}

// signal returns the signal that the thread was about to receive, or 0 for any other stop.
func (e *childEvent) signal() unix.Signal {
	if e.status>>8 != 0 || e.status == callStop {
		return 0
	}
	return unix.Signal(e.status)
}

// pollStop looks for a stop and leaves it unconsumed. Consuming it would make the
// kernel forget the thread's signal, which would be lost if pystackx were killed then.
func pollStop(tid int) (event childEvent, stopped bool, err error) {
	event, err = waitFor(unix.P_PID, tid, unix.WSTOPPED|unix.WEXITED|unix.WNOHANG|unix.WNOWAIT)
	if errors.Is(err, unix.ECHILD) || event.pid != 0 && event.code != childTrapped {
		return event, false, native.ErrGone
	}
	return event, event.pid != 0, err
}
