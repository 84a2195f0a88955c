package x86

import "golang.org/x/arch/x86/x86asm"

// PrologueSize is how much of a function FramePointerHeight wants to see.
const PrologueSize = 160

// FramePointerHeight returns how far above rsp a prologue leaves rbp. It fails
// if the function keeps no frame pointer, or aligns its stack.
func FramePointerHeight(prologue []byte) (height uint64, ok bool) {
	m := newMachine()
	framed := func() bool { return m.regs[RBP].Known && !m.regs[RBP].Loaded && m.regs[RBP].Register == RSP }
	for inst, next := range instructions(prologue, 0) {
		_, branches := branchTarget(inst, next)
		leaves := branches || inst.Op == x86asm.CALL || inst.Op == x86asm.JMP || inst.Op == x86asm.RET
		// A quick exit may come before the frame is built.
		if leaves && (framed() || inst.Op == x86asm.CALL) || inst.Op == x86asm.POP || inst.Op == x86asm.LEAVE {
			break
		}
		if !leaves {
			m.execute(inst)
		}
	}
	sp, fp := m.regs[RSP].plus(0), m.regs[RBP]
	// A frame pointer points at its own saved value, just below the return address.
	if !framed() || fp.Offset != -8 || !sp.Known || sp.Register != RSP || sp.Offset > fp.Offset {
		return 0, false
	}
	return uint64(fp.Offset - sp.Offset), true
}

// MayResizeFrame reports whether body might call alloca: whether any of its
// bytes read as subtracting a register from rsp, or moving one into it.
func MayResizeFrame(body []byte) bool {
	for i := range len(body) - 2 {
		if body[i]&0xfb == 0x48 && (body[i+1] == 0x29 || body[i+1] == 0x89) && body[i+2]&0xc7 == 0xc4 {
			return true
		}
	}
	return false
}
