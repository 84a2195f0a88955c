package live

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/native"
)

const (
	hostArch               = native.ARM64
	spRegister, pcRegister = 31, 32
	syscallInstruction     = "\x01\x00\x00\xd4"
	resultReplacesArgument = true
)

// trampoline needs one register to return by. It takes x17, which a linker's veneer may change in any call. See savedCall.
const trampoline = syscallInstruction +
	"\xf1\x03\x40\xf9" + // ldr  x17, [sp]            Done
	"\x71\x00\x00\xb4" + // cbz  x17, restore
	"\x00\xfc\xa0\x8a" + // bic  x0, x0, x0, asr 63   an error after some progress is not reported
	"\x00\x00\x11\x8b" + // add  x0, x0, x17
	"\xe1\xc7\x43\xa9" + // restore: ldp x1, x17, [sp, 56]   PC, SP
	"\x21\x02\x1f\xf8" + // stur x1, [x17, -16]
	"\xe1\x0b\x41\xa9" + // ldp  x1, x2, [sp, 16]
	"\xe3\x13\x42\xa9" + // ldp  x3, x4, [sp, 32]
	"\xe5\x1b\x40\xf9" + // ldr  x5, [sp, 48]
	"\x3f\x42\x00\xd1" + // sub  sp, x17, 16
	"\xf1\x07\x41\xf8" + // ldr  x17, [sp], 16
	"\x20\x02\x5f\xd6" // ret  x17

// syscallResult cannot tell by itself, as the kernel has forgotten the call. The code before pc does.
func (r *registerSet) syscallResult() (number int, result int64, possible bool) {
	return int(int32(r.Regs[8])), int64(r.Regs[0]), int32(r.Regs[8]) >= 0
}

func (r *registerSet) arguments() [6]uint64 { return [6]uint64(r.Regs[:6]) }

func (r *registerSet) place() (pc, sp native.Addr) { return native.Addr(r.Pc), native.Addr(r.Sp) }

// repeatCall goes back to the instruction just before pc.
func (r *registerSet) repeatCall(pc, sp native.Addr, args [6]uint64) {
	r.Pc, r.Sp = uint64(pc.Add(-len(syscallInstruction))), uint64(sp)
	copy(r.Regs[:], args[:])
}

// stepBack has been done by repeatCall.
func (r *registerSet) stepBack() {}

func (r *registerSet) returnFrom(c *call) {
	r.Pc, r.Sp, r.Regs[0] = uint64(c.pc), uint64(c.sp), uint64(c.result)
	copy(r.Regs[1:], c.Args[1:])
}

func (r *registerSet) threadPointer(tid int) (pointer native.Addr) {
	_ = transfer(unix.PTRACE_GETREGSET, tid, unix.NT_ARM_TLS,
		unsafe.Slice((*byte)(unsafe.Pointer(&pointer)), unsafe.Sizeof(pointer)))
	return pointer
}

// recoverFirstArgument undoes the result's overwriting of it. ptrace cannot read the kernel's
// copy, but /proc prints it for a thread that is said to be in a system call.
// Since Linux commit 88b839ce497c, saying so overwrites that copy with the result too.
func recoverFirstArgument(tid int, regs *registerSet, c *call, seen *sightings) error {
	if returnsFromHandler(tid, regs) {
		return errEndedByHandler
	}
	setNumber := func(number int32) error {
		return transfer(unix.PTRACE_SETREGSET, tid, unix.NT_ARM_SYSTEM_CALL,
			binary.LittleEndian.AppendUint32(nil, uint32(number)))
	}
	if err := setNumber(int32(regs.Regs[8])); err != nil {
		return err
	}
	current, err := procfs.Process(tid).Call()
	if errors.Join(err, setNumber(-1)) == nil && current.Number >= 0 && current.Args[0] != regs.Regs[0] {
		c.Args[0] = current.Args[0]
		return nil
	}
	argument, known := seen.firstArgument(tid, c)
	if !known {
		return errArgumentLost
	}
	c.Args[0] = argument
	return nil
}

// firstArgument is for a stopped thread's call.
func (s *sightings) firstArgument(tid int, c *call) (value uint64, known bool) {
	stored, _ := s.byThread.Load(tid)
	seen, found := stored.(sighting)
	return seen.Args[0], found && seen.isOf(c, countsOf(tid))
}

var errArgumentLost = errors.New("this kernel does not keep its first argument")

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
