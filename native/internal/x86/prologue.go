package x86

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

// Prologue runs a function from its start until it calls, or branches with its frame built.
func Prologue(code []byte) symbolic.State {
	m := newMachine()
	for inst, next := range instructions(code, 0) {
		_, branches := branchTarget(inst, next)
		leaves := branches || inst.Op == x86asm.CALL || inst.Op == x86asm.JMP || inst.Op == x86asm.RET
		// A quick exit may come before the frame is built.
		if leaves && (m.Regs[RSP] != symbolic.Original(RSP) || inst.Op == x86asm.CALL) || inst.Op == x86asm.POP || inst.Op == x86asm.LEAVE {
			break
		}
		if !leaves {
			m.execute(inst)
		}
	}
	return m.State
}

// FramePointerHeight returns how far above rsp a prologue leaves rbp. It fails
// if the function keeps no frame pointer, or aligns its stack.
func FramePointerHeight(prologue []byte) (height uint64, ok bool) {
	m := Prologue(prologue)
	sp, fp := m.Regs[RSP].Plus(0), m.Regs[RBP]
	// A frame pointer points at its own saved value, just below the return address.
	if !fp.From(RSP) || fp.Offset != -8 || !sp.Known || sp.Register != RSP || sp.Offset > fp.Offset {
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
