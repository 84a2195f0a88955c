package ptrace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
)

// What differs between architectures.
const (
	Arch                   = native.ARM64
	SyscallInstruction     = "\x01\x00\x00\xd4"
	ResultReplacesArgument = true
	numberRegister         = 8
)

// SyscallResult cannot tell by itself, as the kernel has forgotten the call. The code before pc does.
func (r *Registers) SyscallResult() (number int, result int64, possible bool) {
	number = int(int32(r.Regs[numberRegister]))
	return number, int64(r.Regs[0]), number >= 0
}

// RestartPoint says whether the kernel has stepped back to repeat the thread's call, and where that returns to.
func (r *Registers) RestartPoint(memory native.Memory) (pc native.Addr, restarts bool) {
	pc = native.Addr(r.Pc).Add(len(SyscallInstruction))
	return pc, FollowsSyscall(memory, pc)
}

// Arguments returns the registers that hold those of a system call.
func (r *Registers) Arguments() [6]uint64 { return [6]uint64(r.Regs[:6]) }

// Place returns where the thread is.
func (r *Registers) Place() (pc, sp native.Addr) { return native.Addr(r.Pc), native.Addr(r.Sp) }

// RepeatCall goes back to the call's instruction.
func (r *Registers) RepeatCall(c Call) {
	r.BeginCall(c)
}

// BeginCall puts the thread at the instruction that makes a call.
func (r *Registers) BeginCall(c Call) {
	r.Pc = uint64(c.PC.Add(-len(SyscallInstruction)))
	r.Sp = uint64(c.SP)
	r.Regs[numberRegister] = uint64(c.Number)
	copy(r.Regs[:], c.Args[:])
}

// ReturnFrom has the thread return from a call with a result.
func (r *Registers) ReturnFrom(c Call, result int64) {
	r.BeginCall(c)
	r.Pc = uint64(c.PC)
	r.Regs[0] = uint64(result)
}

// SteerEntry chooses the call that a thread is entering, and moves the place that it returns to.
// This is the only moment at which the kernel's choice of restart_syscall can be undone.
func (r *Registers) SteerEntry(tid, number, skipped int) {
	_ = setCallNumber(tid, int32(number)) // the thread may have been killed
	r.Regs[numberRegister] = uint64(number)
	r.Pc += uint64(skipped)
}

func setCallNumber(tid int, number int32) error {
	return transfer(unix.PTRACE_SETREGSET, tid, unix.NT_ARM_SYSTEM_CALL, binary.LittleEndian.AppendUint32(nil, uint32(number)))
}

// ThreadPointer returns the base of the thread's local storage.
func (r *Registers) ThreadPointer(tid int) (pointer native.Addr) {
	_ = transfer(unix.PTRACE_GETREGSET, tid, unix.NT_ARM_TLS,
		unsafe.Slice((*byte)(unsafe.Pointer(&pointer)), unsafe.Sizeof(pointer)))
	return pointer
}

// KeptFirstArgument finds the argument that a call's result has overwritten. ptrace cannot read the kernel's
// copy, but /proc prints it for a thread that is said to be in a system call.
// Since Linux commit 88b839ce497c, saying so overwrites that copy with the result too.
func KeptFirstArgument(tid int, regs *Registers) (uint64, error) {
	if returnsFromHandler(tid, regs) {
		return 0, ErrHandlerRan
	}
	if err := setCallNumber(tid, int32(regs.Regs[numberRegister])); err != nil {
		return 0, err
	}
	current, err := procfs.Process(tid).Call()
	if errors.Join(err, setCallNumber(tid, -1)) != nil || current.Number < 0 || current.Args[0] == regs.Regs[0] {
		return 0, errors.New("this kernel does not keep its first argument")
	}
	return current.Args[0], nil
}

// returnsFromHandler looks below the stack for the registers that rt_sigreturn has just put back.
// The kernel's copy of the first argument is then not that of the call.
func returnsFromHandler(tid int, regs *Registers) bool {
	const flagsSize = 8
	saved := regs.bytes()[:len(regs.bytes())-flagsSize]
	for _, depth := range []int{16 << 10, 5 << 10} { // with vector registers, and the least
		below := make([]byte, depth)
		if Memory(tid).Read(native.Addr(regs.Sp).Add(-depth), below) == nil {
			return bytes.Contains(below, saved)
		}
	}
	return false
}
