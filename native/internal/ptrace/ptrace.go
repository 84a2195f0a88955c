// Package ptrace wraps the system calls by which a tracer waits for a thread, and reads and changes its registers.
//
// It decides nothing: packages live and tree say when to stop a thread, and resume how to go on with its system call.
// Every function that takes a stopped thread must be called on the OS thread that traces it.
// Begin with ptrace.go. The host files have what differs between x86-64 and arm64.
package ptrace

import (
	"debug/elf"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/trampoline"
)

// Request makes a ptrace call that takes no address.
func Request(request, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// Registers is a thread's general registers, as the kernel lays them out.
type Registers struct{ unix.PtraceRegs }

func (r *Registers) bytes() []byte {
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

// Load reads a stopped thread's registers.
func (r *Registers) Load(tid int) error {
	return transfer(unix.PTRACE_GETREGSET, tid, elf.NT_PRSTATUS, r.bytes())
}

// Store writes a stopped thread's registers.
func (r *Registers) Store(tid int) error {
	return transfer(unix.PTRACE_SETREGSET, tid, elf.NT_PRSTATUS, r.bytes())
}

// StoppedThread reads the registers of a thread in a ptrace stop.
func StoppedThread(tid int) (native.Thread, *Registers, error) {
	regs := &Registers{}
	if err := regs.Load(tid); err != nil {
		return native.Thread{}, nil, err
	}
	thread, err := Arch.ThreadFromKernel(regs.bytes())
	Arch.FindSyscall(&thread, Memory(tid))
	thread.TID = tid
	thread.Paused = true
	thread.Pointer = regs.ThreadPointer(tid)
	return trampoline.Outside(Arch, Memory(tid), thread), regs, err
}

// VectorsOf returns a stopped thread's floating-point registers, or nil.
func VectorsOf(tid int) *native.Vectors {
	set := make([]byte, 512) // all that matters of either architecture's
	if transfer(unix.PTRACE_GETREGSET, tid, elf.NT_FPREGSET, set) != nil {
		return nil
	}
	return Arch.VectorsFromKernel(set)
}

// ThreadIn gives a thread the registers and the system call that /proc shows.
func ThreadIn(call procfs.Call) (thread native.Thread) {
	if call.Running {
		return native.Thread{State: native.Running}
	}
	if call.SP != 0 {
		thread = Arch.ThreadInSyscall(call.Number, call.Args, native.Addr(call.SP), native.Addr(call.PC))
	}
	thread.State = native.Sleeping
	return thread
}

// IsRestart knows the kernel's own codes for a call that it will repeat.
func IsRestart(result int64) bool { return -516 <= result && result <= -512 }

// A Call is a system call, and the place from which the program made it.
type Call struct {
	Number int
	Args   [6]uint64
	// PC is just after the instruction that made the call.
	PC, SP native.Addr
}

// ErrHandlerRan says that a signal handler has ended a call, as it would have with no tracer.
var ErrHandlerRan = errors.New("a signal handler has ended the call")
