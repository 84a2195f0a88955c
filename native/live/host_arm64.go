package live

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
)

const (
	hostArch               = native.ARM64
	syscallInstruction     = "\x01\x00\x00\xd4"
	resultReplacesArgument = true
	numberRegister         = 8
)

// syscallResult cannot tell by itself, as the kernel has forgotten the call. The code before pc does.
func (r *registerSet) syscallResult() (number int, result int64, possible bool) {
	number = int(int32(r.Regs[numberRegister]))
	return number, int64(r.Regs[0]), number >= 0
}

// restartPoint says whether the kernel has stepped back to repeat the thread's call, and where that returns to.
func (r *registerSet) restartPoint(memory native.Memory) (pc native.Addr, restarts bool) {
	pc = native.Addr(r.Pc).Add(len(syscallInstruction))
	return pc, followsSyscall(memory, pc)
}

func (r *registerSet) arguments() [6]uint64 { return [6]uint64(r.Regs[:6]) }

func (r *registerSet) place() (pc, sp native.Addr) { return native.Addr(r.Pc), native.Addr(r.Sp) }

// repeatCall goes back to the call's instruction.
func (r *registerSet) repeatCall(c *call) {
	r.beginCall(c.pc.Add(-len(syscallInstruction)), c.sp, c.number, c.Args)
}

// beginCall puts the thread at a system call instruction.
func (r *registerSet) beginCall(pc, sp native.Addr, number int, args [6]uint64) {
	r.Pc = uint64(pc)
	r.Sp = uint64(sp)
	r.Regs[numberRegister] = uint64(number)
	copy(r.Regs[:], args[:])
}

func (r *registerSet) returnFrom(c *call) {
	r.beginCall(c.pc, c.sp, c.number, c.Args)
	r.Regs[0] = uint64(c.result)
}

// steerEntry chooses the call that a thread is entering, and moves the place that it returns to.
// This is the only moment at which the kernel's choice of restart_syscall can be undone.
func (r *registerSet) steerEntry(tid, number, skipped int) {
	_ = setCallNumber(tid, int32(number)) // the thread may have been killed
	r.Regs[numberRegister] = uint64(number)
	r.Pc += uint64(skipped)
}

func setCallNumber(tid int, number int32) error {
	return transfer(unix.PTRACE_SETREGSET, tid, unix.NT_ARM_SYSTEM_CALL, binary.LittleEndian.AppendUint32(nil, uint32(number)))
}

func (r *registerSet) threadPointer(tid int) (pointer native.Addr) {
	_ = transfer(unix.PTRACE_GETREGSET, tid, unix.NT_ARM_TLS,
		unsafe.Slice((*byte)(unsafe.Pointer(&pointer)), unsafe.Sizeof(pointer)))
	return pointer
}

// keptFirstArgument finds the argument that a call's result has overwritten. ptrace cannot read the kernel's
// copy, but /proc prints it for a thread that is said to be in a system call.
// Since Linux commit 88b839ce497c, saying so overwrites that copy with the result too.
func keptFirstArgument(tid int, regs *registerSet) (uint64, error) {
	if returnsFromHandler(tid, regs) {
		return 0, errEndedByHandler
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
func returnsFromHandler(tid int, regs *registerSet) bool {
	const flagsSize = 8
	saved := regs.bytes()[:len(regs.bytes())-flagsSize]
	for _, depth := range []int{16 << 10, 5 << 10} { // with vector registers, and the least
		below := make([]byte, depth)
		if stoppedMemory(tid).Read(native.Addr(regs.Sp).Add(-depth), below) == nil {
			return bytes.Contains(below, saved)
		}
	}
	return false
}
