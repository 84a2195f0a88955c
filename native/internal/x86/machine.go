package x86

import "golang.org/x/arch/x86/x86asm"

// A Value is expressed in the registers as they were where a simulation began:
// Register+Offset, or if Loaded the word stored there.
type Value struct {
	Known, Loaded bool
	Register      uint8
	Offset        int64
}

func (v Value) plus(n int64) Value {
	if !v.Known || v.Loaded {
		return Value{}
	}
	v.Offset += n
	return v
}

type store struct{ addr, value Value }

// A machine follows what instructions do to the stack and the general registers.
type machine struct {
	regs   [RIP]Value
	stores []store
}

func newMachine() machine {
	var m machine
	for i := range m.regs {
		m.regs[i] = Value{Known: true, Register: uint8(i)}
	}
	return m
}

func (m *machine) load(addr Value) Value {
	for i := len(m.stores) - 1; i >= 0; i-- {
		if m.stores[i].addr == addr {
			return m.stores[i].value
		}
	}
	addr.Loaded = addr.Known
	return addr
}

func (m *machine) store(addr, value Value) {
	if addr.Known {
		// Branches share the list, so never append in place.
		m.stores = append(m.stores[:len(m.stores):len(m.stores)], store{addr, value})
	}
}

func (m *machine) address(arg x86asm.Arg) Value {
	mem, _ := arg.(x86asm.Mem)
	if base, whole, _ := register(mem.Base); whole && mem.Index == 0 && mem.Segment == 0 {
		return m.regs[base].plus(int64(int32(mem.Disp)))
	}
	return Value{}
}

func (m *machine) read(arg x86asm.Arg) Value {
	if number, whole, _ := register(arg); whole {
		return m.regs[number]
	}
	return m.load(m.address(arg))
}

func (m *machine) write(arg x86asm.Arg, value Value) {
	switch number, whole, isRegister := register(arg); {
	case whole:
		m.regs[number] = value
	case isRegister:
		m.regs[number] = Value{}
	default:
		m.store(m.address(arg), value)
	}
}

func (m *machine) pop() Value {
	value := m.load(m.regs[RSP].plus(0))
	m.regs[RSP] = m.regs[RSP].plus(8)
	return value
}

// execute runs an instruction that is not a jump or a return.
func (m *machine) execute(inst *x86asm.Inst) {
	to, from := inst.Args[0], inst.Args[1]
	imm, hasImmediate := from.(x86asm.Imm)
	switch op := inst.Op; {
	case op == x86asm.PUSH || op == x86asm.PUSHFQ:
		value := m.read(to)
		m.regs[RSP] = m.regs[RSP].plus(-8)
		m.store(m.regs[RSP], value)
	case op == x86asm.POP || op == x86asm.POPFQ:
		m.write(to, m.pop())
	case op == x86asm.LEAVE:
		m.regs[RSP] = m.regs[RBP]
		m.regs[RBP] = m.pop()
	case op == x86asm.MOV:
		m.write(to, m.read(from))
	case op == x86asm.LEA:
		m.write(to, m.address(from))
	case op == x86asm.ADD && hasImmediate:
		m.write(to, m.read(to).plus(int64(imm)))
	case op == x86asm.SUB && hasImmediate:
		m.write(to, m.read(to).plus(-int64(imm)))
	case op == x86asm.CALL || op == x86asm.SYSCALL:
		for i := range m.regs {
			if (CalleeSaved|1<<RSP)>>i&1 == 0 {
				m.regs[i] = Value{}
			}
		}
	case op == x86asm.XCHG:
		m.write(to, Value{})
		m.write(from, Value{})
	case op != x86asm.CMP && op != x86asm.TEST && op != x86asm.NOP && op != x86asm.BT:
		m.write(to, Value{})
	}
}
