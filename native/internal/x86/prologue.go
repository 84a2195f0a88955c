package x86

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

// Prologue runs a function from its start until it calls, or branches with its frame built.
func Prologue(code []byte) symbolic.State {
	m := newMachine()
	runPrologue(code, &m, m.execute)
	return m.State
}

// runPrologue passes each instruction of a prologue to execute, and returns its length.
func runPrologue(code []byte, m *machine, execute func(*x86asm.Inst)) (length int) {
	var probedTo symbolic.Value
	for inst, next := range instructions(code, 0) {
		target, branches := branchTarget(inst, next)
		// A large frame is probed page by page, until rsp equals another register.
		if inst.Op == x86asm.JNE && target < next && probedTo.From(RSP) {
			m.Regs[RSP] = probedTo
			probedTo = symbolic.Value{}
			length = int(next)
			continue
		}
		probedTo = symbolic.Value{}
		if inst.Op == x86asm.CMP && inst.Args[0] == x86asm.RSP {
			probedTo = m.read(inst.Args[1])
		}
		leaves := branches || inst.Op == x86asm.CALL || inst.Op == x86asm.JMP || inst.Op == x86asm.RET
		hasFrame := m.Regs[RSP] != symbolic.Original(RSP) // a quick exit may come before the frame is built
		isEpilogue := inst.Op == x86asm.POP || inst.Op == x86asm.LEAVE
		if inst.Op == x86asm.CALL || leaves && hasFrame || isEpilogue {
			break
		}
		if !leaves {
			execute(inst)
		}
		length = int(next)
	}
	return length
}

// FramePointerHeight returns how far above rsp a prologue leaves rbp. It fails
// if the function keeps no frame pointer, or aligns its stack.
func FramePointerHeight(prologue []byte) (height uint64, ok bool) {
	return heightIn(Prologue(prologue))
}

func heightIn(m symbolic.State) (height uint64, ok bool) {
	sp := m.Regs[RSP].Plus(0)
	fp := m.Regs[RBP]
	// A frame pointer points at its own saved value, just below the return address.
	isFramePointer := fp.From(RSP) && fp.Offset == -8
	if !isFramePointer || !sp.From(RSP) || sp.Offset > fp.Offset {
		return 0, false
	}
	return uint64(fp.Offset - sp.Offset), true
}

// LeastHeight is for a prologue that sets rbp, and then aligns rsp or calls alloca. It returns
// the least that rbp can be above rsp, and the alignment if there is one.
func LeastHeight(prologue []byte) (least, alignment uint64) {
	m := newMachine()
	runPrologue(prologue, &m, func(inst *x86asm.Inst) {
		mask, immediate := inst.Args[1].(x86asm.Imm)
		switch lowers := inst.Args[0] == x86asm.RSP && m.Regs[RBP].From(RSP); {
		case lowers && inst.Op == x86asm.AND && mask < 0:
			alignment += uint64(-mask)
		case lowers && inst.Op == x86asm.SUB && !immediate:
		default:
			m.execute(inst)
		}
	})
	least, ok := heightIn(m.State)
	if !ok {
		return 0, 0
	}
	return least, alignment
}

// MayResizeFrame reports whether body might call alloca: whether any of its bytes read as subtracting
// a register from rsp, moving a register into rsp, or subtracting a large constant after the prologue.
func MayResizeFrame(body []byte) bool {
	for i := range len(body) - 2 {
		isWide := body[i]&0xfb == 0x48
		isSubOrMov := body[i+1] == 0x29 || body[i+1] == 0x89
		writesRSP := body[i+2]&0xc7 == 0xc4
		if isWide && isSubOrMov && writesRSP {
			return true
		}
	}
	m := newMachine()
	return bytes.Contains(body[runPrologue(body, &m, m.execute):], []byte{0x48, 0x81, 0xec})
}
