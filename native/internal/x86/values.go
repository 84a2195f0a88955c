package x86

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

// Divides reports whether code begins with an integer division.
func Divides(code []byte) bool {
	inst, _ := decode(code)
	return inst.Op == x86asm.DIV || inst.Op == x86asm.IDIV
}

// TransfersControl reports whether code begins with a return, or a jump or call through a register.
func TransfersControl(code []byte) bool {
	inst, _ := decode(code)
	_, _, throughRegister := register(inst.Args[0])
	return inst.Op == x86asm.RET || throughRegister && (inst.Op == x86asm.CALL || inst.Op == x86asm.JMP)
}

// straight runs code from its start. It fails at a branch, past which the text is no guide to what ran.
func straight(code []byte) (machine, bool) {
	m := newMachine()
	ran := uint64(0)
	for inst, next := range instructions(code, 0) {
		if _, direct := branchTarget(inst, next); inst.Op != x86asm.CALL && (direct || inst.Op == x86asm.JMP) {
			return m, false
		}
		ran = next
		if inst.Op != x86asm.RET {
			m.execute(inst)
		}
	}
	return m, ran == uint64(len(code))
}

// Kept says where a register's value on entry is at the end of code: in a
// callee-saved register or, if Loaded, at an offset from rsp on entry.
func Kept(code []byte, argument int) symbolic.Value {
	if m, ok := straight(code); ok {
		return m.Find(argument, CalleeSaved, RSP)
	}
	return symbolic.Value{}
}

// UpToReturn returns a function that runs straight to its return, with no call.
func UpToReturn(code []byte) ([]byte, bool) {
	for inst, next := range instructions(code, 0) {
		if _, direct := branchTarget(inst, next); direct || inst.Op == x86asm.CALL || inst.Op == x86asm.JMP {
			break
		}
		if inst.Op == x86asm.RET {
			return code[:next], true
		}
	}
	return nil, false
}

// Result is the value of rax at the end of code.
func Result(code []byte) symbolic.Value {
	if m, ok := straight(code); ok {
		return m.Regs[RAX]
	}
	return symbolic.Value{}
}

// Constant returns the fixed address that is in a register at the last instruction of code.
func Constant(code []byte, addr uint64, wanted int) (uint64, bool) {
	var constants [RIP]uint64
	joins := map[uint64]bool{}
	end := addr + uint64(len(code))
	for inst, next := range instructions(code, addr) {
		if joins[next-uint64(inst.Len)] {
			clear(constants[:]) // another path, with other values, comes in here
		}
		if next == end {
			return constants[wanted], constants[wanted] != 0
		}
		target, direct := branchTarget(inst, next)
		joins[target] = joins[target] || direct
		to, _, isRegister := register(inst.Args[0])
		from, _, fromRegister := register(inst.Args[1])
		static, isStatic := staticAddress(inst.Args[1], next)
		immediate, isImmediate := inst.Args[1].(x86asm.Imm)
		switch op := inst.Op; {
		case op == x86asm.CALL || op == x86asm.JMP || op == x86asm.RET:
			clear(constants[:])
		case !isRegister || op == x86asm.PUSH || op == x86asm.CMP || op == x86asm.TEST:
		case op == x86asm.LEA && isStatic:
			constants[to] = static
		case op == x86asm.MOV && isImmediate:
			constants[to] = uint64(immediate)
		case op == x86asm.MOV && fromRegister:
			constants[to] = constants[from]
		default:
			constants[to] = 0
		}
	}
	return 0, false
}
