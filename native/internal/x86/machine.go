package x86

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

// A machine follows what instructions do to the stack and the general registers.
type machine struct{ symbolic.State }

func newMachine() machine { return machine{symbolic.Start()} }

func (m *machine) address(arg x86asm.Arg) symbolic.Value {
	mem, _ := arg.(x86asm.Mem)
	if base, whole, _ := register(mem.Base); whole && mem.Index == 0 && mem.Segment == 0 {
		return m.Regs[base].Plus(int64(int32(mem.Disp)))
	}
	return symbolic.Value{}
}

func (m *machine) read(arg x86asm.Arg) symbolic.Value {
	if number, whole, _ := register(arg); whole {
		return m.Regs[number]
	}
	return m.Load(m.address(arg))
}

func (m *machine) write(arg x86asm.Arg, value symbolic.Value) {
	switch number, whole, isRegister := register(arg); {
	case whole:
		m.Regs[number] = value
	case isRegister:
		m.Regs[number] = symbolic.Value{}
	default:
		m.Store(m.address(arg), value)
	}
}

func (m *machine) pop() symbolic.Value {
	value := m.Load(m.Regs[RSP].Plus(0))
	m.Regs[RSP] = m.Regs[RSP].Plus(8)
	return value
}

// execute runs an instruction that is not a jump or a return.
func (m *machine) execute(inst *x86asm.Inst) {
	to := inst.Args[0]
	from := inst.Args[1]
	imm, hasImmediate := from.(x86asm.Imm)
	switch op := inst.Op; {
	case op == x86asm.PUSH || op == x86asm.PUSHFQ:
		value := m.read(to)
		m.Regs[RSP] = m.Regs[RSP].Plus(-8)
		m.Store(m.Regs[RSP], value)
	case op == x86asm.POP || op == x86asm.POPFQ:
		m.write(to, m.pop())
	case op == x86asm.LEAVE:
		m.Regs[RSP] = m.Regs[RBP]
		m.Regs[RBP] = m.pop()
	case op == x86asm.MOV:
		m.write(to, m.read(from))
	case op == x86asm.LEA:
		m.write(to, m.address(from))
	case op == x86asm.ADD && hasImmediate:
		m.write(to, m.read(to).Plus(int64(imm)))
	case op == x86asm.SUB && hasImmediate:
		m.write(to, m.read(to).Plus(-int64(imm)))
	case op == x86asm.CALL || op == x86asm.SYSCALL:
		m.Clobber(CalleeSaved | 1<<RSP)
	case op == x86asm.XCHG:
		m.write(to, symbolic.Value{})
		m.write(from, symbolic.Value{})
	case op != x86asm.CMP && op != x86asm.TEST && op != x86asm.NOP && op != x86asm.BT:
		m.write(to, symbolic.Value{})
	}
}
