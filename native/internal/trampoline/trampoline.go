// Package trampoline is the few instructions from which a thread finishes a transfer that a tracer has cut in two.
//
// They make the rest of the system call, add the two counts, put the registers back and go to where the program made
// the call. So the thread gets the true count even if its tracer is killed. The code lies in the padding of the vDSO.
//
// Package live sends a thread there, with [Place] and [Code]. Readers of processes and of cores use [Outside], so that
// a stack shows the program's own call. This package only reads memory.
package trampoline

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/pystackx/pystackx/native"
)

// Both versions begin with three instructions of one size:
//
//	0  make the system call
//	1  skip the next
//	2  set the result to 0
//
// As a thread enters the call, its tracer moves its pc on to just after these. The kernel repeats a call by stepping
// back one instruction, as it does after a handler with SA_RESTART. That leads to the third instruction, and so the
// program gets the count so far, as it would have from its own call.
const (
	amd64Code = "\x0f\x05" + // syscall
		"\xeb\x02" + //         jmp   done
		"\x31\xc0" + //         none: xor eax, eax
		"\x48\x85\xc0" + //     done: test rax, rax
		"\x78\xf9" + //         js    none        an error after some progress is not reported
		"\x59" + //             pop   rcx         Done
		"\x48\x01\xc8" + //     add   rax, rcx
		"\x5f\x5e\x5a" + //     pop   rdi, rsi, rdx
		"\x41\x5a\x41\x58\x41\x59" + // pop r10, r8, r9
		"\x59" + //             pop   rcx         PC, which a system call leaves in rcx too
		"\x5c" + //             pop   rsp         SP
		"\x3e\xff\xe1" //       notrack jmp rcx

	// This needs one register to return by. It takes x17, which a linker's veneer may change in any call.
	arm64Code = "\x01\x00\x00\xd4" + // svc 0
		"\x02\x00\x00\x14" + // b    done
		"\x00\x00\x80\xd2" + // mov  x0, 0
		"\xf1\x03\x40\xf9" + // done: ldr x17, [sp]       Done
		"\x00\xfc\xa0\x8a" + // bic  x0, x0, x0, asr 63   an error after some progress is not reported
		"\x00\x00\x11\x8b" + // add  x0, x0, x17
		"\xe1\xc7\x43\xa9" + // ldp  x1, x17, [sp, 56]    PC, SP
		"\x21\x02\x1f\xf8" + // stur x1, [x17, -16]
		"\xe1\x0b\x41\xa9" + // ldp  x1, x2, [sp, 16]
		"\xe3\x13\x42\xa9" + // ldp  x3, x4, [sp, 32]
		"\xe5\x1b\x40\xf9" + // ldr  x5, [sp, 48]
		"\x3f\x42\x00\xd1" + // sub  sp, x17, 16
		"\xf1\x07\x41\xf8" + // ldr  x17, [sp], 16
		"\x20\x02\x5f\xd6" //   ret  x17
)

// Code returns the instructions, and the size of each of the first three.
func Code(arch native.Arch) (code string, step int) {
	if arch == native.ARM64 {
		return arm64Code, 4
	}
	return amd64Code, 2
}

// A Frame is the program's own call, which the trampoline finds at the stack pointer. Its code depends on this order.
type Frame struct {
	// Done is how much the call had transferred.
	Done   int64
	Args   [6]uint64
	PC, SP native.Addr
	Number int64
}

// FrameSize is that of a [Frame] in the target.
const FrameSize = 80

// Find returns the frame of a thread that is at the trampoline's system call.
// returned says that the call has been made, so that the thread's registers hold its result.
func Find(arch native.Arch, memory native.Memory, pc, sp native.Addr) (frame Frame, returned, found bool) {
	const compared = 16
	var present [compared]byte
	if memory.Read(pc, present[:]) != nil {
		return frame, false, false
	}
	code, step := Code(arch)
	offset := bytes.Index([]byte(code[:3*step+compared]), present[:])
	var data [FrameSize]byte
	if offset < 0 || memory.Read(sp, data[:]) != nil {
		return frame, false, false
	}
	_, err := binary.Decode(data[:], binary.LittleEndian, &frame)
	returned = offset == step || offset == 3*step
	return frame, returned, err == nil
}

// Outside shows a thread that is in the trampoline's call as being in the program's own.
func Outside(arch native.Arch, memory native.Memory, thread native.Thread) native.Thread {
	pcRegister := len(arch.RegisterNames()) - 1
	pc, _ := thread.Regs.Get(pcRegister)
	sp, _ := arch.SP(&thread.Regs)
	frame, _, found := Find(arch, memory, pc, sp)
	if !found {
		return thread
	}
	own := arch.ThreadInSyscall(int(frame.Number), frame.Args, frame.SP, frame.PC)
	thread.Syscall = own.Syscall
	for register := range pcRegister + 1 {
		if value, known := own.Regs.Get(register); known {
			thread.Regs.Set(register, value)
		}
	}
	return thread
}

// Place returns the address for the code in a process: just past its vDSO's section headers.
func Place(arch native.Arch, memory native.Memory, vdso native.Addr) (native.Addr, error) {
	const tableOffset, entrySize, entries, leastPage = 0x28, 0x3a, 0x3c, 4096
	var header [64]byte
	if memory.Read(vdso, header[:]) != nil || !bytes.HasPrefix(header[:], []byte("\x7fELF")) {
		return 0, errors.New("the process has no vDSO")
	}
	order := binary.LittleEndian
	tableSize := uint64(order.Uint16(header[entrySize:])) * uint64(order.Uint16(header[entries:]))
	end := order.Uint64(header[tableOffset:]) + tableSize
	start := (end + 15) &^ 15
	code, _ := Code(arch)
	present := make([]byte, len(code))
	samePage := (start+uint64(len(code))-1)/leastPage == (end-1)/leastPage
	if !samePage || memory.Read(vdso+native.Addr(start), present) != nil {
		return 0, errNoRoom
	}
	// The code may be there already, or a part of it if pystackx was killed as it wrote.
	for i, b := range present {
		if b != 0 && b != code[i] {
			return 0, errNoRoom
		}
	}
	return vdso + native.Addr(start), nil
}

var errNoRoom = errors.New("the vDSO has no room")
