// Package arm64 reads A64 machine code for what unwind tables and symbols do not
// say. It decodes only what moves addresses, by the encodings in the Arm manual, part C4. It works on bytes
// that it is given, and touches nothing else. Begin reading at [Instruction.Flow], and then machine.execute.
package arm64

import (
	"encoding/binary"
	"iter"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

// DWARF register numbers. x0 to x30 have the numbers 0 to 30.
const (
	FP = 29
	LR = 30
	SP = 31
	PC = 32
	// zero stands as the register of a value that is a constant.
	zero = 33
)

// CalleeSaved has a bit for each of x19 to x29.
const CalleeSaved = 1<<LR - 1<<19

// Size is that of every instruction, in bytes.
const Size = 4

// An Instruction is one word of code.
type Instruction uint32

// SystemCall is "svc #0".
const SystemCall Instruction = 0xd4000001

// At returns the first instruction of code, or an undefined instruction if code is too short.
func At(code []byte) Instruction {
	if len(code) < Size {
		return 0
	}
	return Instruction(binary.LittleEndian.Uint32(code))
}

func instructions(body []byte, addr uint64) iter.Seq2[uint64, Instruction] {
	return func(yield func(uint64, Instruction) bool) {
		for at := 0; at+Size <= len(body) && yield(addr+uint64(at), At(body[at:])); {
			at += Size
		}
	}
}

func (i Instruction) is(mask, pattern Instruction) bool { return i&mask == pattern }
func (i Instruction) bits(low, count int) int           { return int(i >> low & (1<<count - 1)) }
func (i Instruction) signed(low, count int) int64 {
	return int64(int32(i<<(32-low-count)) >> (32 - count))
}

// Undefined is true of "udf".
func (i Instruction) Undefined() bool { return i>>16 == 0 }

// Breaks is true of "brk", which is what __builtin_trap becomes.
func (i Instruction) Breaks() bool { return i.is(0xffe0001f, 0xd4200000) }

// A Flow is how an instruction passes control on.
type Flow uint8

// The flows. The indirect jump and call take their target from a register.
const (
	Next Flow = iota
	Jump
	Branch // or else Next
	Call
	IndirectJump
	IndirectCall
	Return
	Trap
)

// Flow says how the instruction at pc passes control on. For a direct jump, branch or call it also returns the target.
func (i Instruction) Flow(pc uint64) (Flow, uint64) {
	switch {
	case i.is(0xfc000000, 0x14000000):
		return Jump, pc + uint64(Size*i.signed(0, 26))
	case i.is(0xfc000000, 0x94000000):
		return Call, pc + uint64(Size*i.signed(0, 26))
	case i.is(0xff000000, 0x54000000), i.is(0x7e000000, 0x34000000): // b.cond, cbz
		return Branch, pc + uint64(Size*i.signed(5, 19))
	case i.is(0x7e000000, 0x36000000): // tbz
		return Branch, pc + uint64(Size*i.signed(5, 14))
	case i.is(0xfe9f0000, 0xd61f0000): // with or without pointer authentication
		return [...]Flow{IndirectJump, IndirectCall, Return, Trap}[i.bits(21, 2)], 0
	case i.Undefined(), i.Breaks():
		return Trap, 0
	}
	return Next, 0
}

type machine struct {
	symbolic.State
	// accessed is the address of the last instruction's load or store.
	accessed symbolic.Value
}

func newMachine() machine { return machine{State: symbolic.Start()} }

func constant(value int64) symbolic.Value { return symbolic.Original(zero).Plus(value) }

// get and set are for the fields in which 31 means no register, and not sp.
func (m *machine) get(register int) symbolic.Value {
	if register == SP {
		return constant(0)
	}
	return m.Regs[register]
}

func (m *machine) set(register int, value symbolic.Value) {
	if register != SP {
		m.Regs[register] = value
	}
}

// execute runs an instruction at pc, but does not follow it anywhere.
func (m *machine) execute(i Instruction, pc uint64) {
	to := i.bits(0, 5)
	from := i.bits(5, 5)
	sign := int64(1 - 2*i.bits(30, 1))
	m.accessed = symbolic.Value{}
	switch flow, _ := i.Flow(pc); {
	case flow == Call || flow == IndirectCall:
		m.Clobber(CalleeSaved | 1<<SP)
	case flow != Next:
	case i == SystemCall:
		m.Regs[0] = symbolic.Value{}
	case i.is(0xbf800000, 0x91000000): // add, sub and mov, with an immediate or sp
		m.Regs[to] = m.Regs[from].Plus(sign * int64(i.bits(10, 12)) << (12 * i.bits(22, 1)))
	case i.is(0xbfe0fc00, 0x8b206000) && m.get(i.bits(16, 5)).From(zero): // add and sub for a large frame
		m.Regs[to] = m.Regs[from].Plus(sign * m.get(i.bits(16, 5)).Offset)
	case i.is(0xffe0ffe0, 0xaa0003e0): // mov
		m.set(to, m.get(i.bits(16, 5)))
	case i.is(0x7f800000, 0x52800000): // movz
		m.set(to, constant(int64(i.bits(5, 16))<<(16*i.bits(21, 2))))
	case i.is(0x9f000000, 0x10000000): // adr
		m.set(to, constant(int64(pc)+i.signed(5, 19)<<2+int64(i.bits(29, 2))))
	case i.is(0x9f000000, 0x90000000): // adrp
		m.set(to, constant(int64(pc&^0xfff)+(i.signed(5, 19)<<2+int64(i.bits(29, 2)))<<12))
	case i.is(0x0a000000, 0x08000000):
		m.loadOrStore(i)
	case i.is(0x3fe00000, 0x0b200000), i.is(0x3f800000, 0x11000000),
		i.is(0x1f800000, 0x12000000) && i.bits(29, 2) != 3: // may write sp
		m.Regs[to] = symbolic.Value{}
	case i.is(0x1fe00000, 0x1a400000): // ccmp, which has flags in place of a register
	case i.is(0x1c000000, 0x10000000), i.is(0x0e000000, 0x0a000000), // other arithmetic
		i.is(0xfff00000, 0xd5300000), i.is(0x5f20fc00, 0x1e200000), i.is(0xbfe0ec00, 0x0e002c00): // from system and vector registers
		m.set(to, symbolic.Value{})
	}
}

func (m *machine) loadOrStore(i Instruction) {
	const after, before = 1, 3 // when the base register is moved
	vector := i.bits(26, 1) == 1
	size := i.bits(30, 2)
	base := i.bits(5, 5)
	registers := []int{i.bits(0, 5)}
	loads := i.bits(22, 2) != 0
	whole := size == 3
	var offset int64
	var moves int
	switch {
	case i.is(0x3a000000, 0x28000000): // a pair
		if !vector {
			size >>= 1
		}
		registers = append(registers, i.bits(10, 5))
		loads = i.bits(22, 1) == 1
		whole = size == 1
		offset = i.signed(15, 7) << (2 + size)
		moves = i.bits(23, 2)
	case i.is(0xffc00000, 0xf9800000): // prfm
		return
	case i.is(0x3b000000, 0x39000000):
		offset = int64(i.bits(10, 12)) << size
	case i.is(0x3b200000, 0x38000000):
		offset = i.signed(12, 9)
		moves = i.bits(10, 2)
	default: // indexed by a register, exclusive or atomic
		if !vector && !i.is(0x3be00c00, 0x38200800) {
			m.set(registers[0], symbolic.Value{})
		}
		return
	}
	m.accessed = m.Regs[base].Plus(offset)
	switch moves {
	case after:
		moved := m.accessed
		m.accessed = m.Regs[base].Plus(0)
		m.Regs[base] = moved
	case before:
		m.Regs[base] = m.accessed
	}
	for n, register := range registers {
		switch addr := m.accessed.Plus(int64(8 * n)); {
		case vector:
		case loads && whole:
			m.set(register, m.Load(addr))
		case loads:
			m.set(register, symbolic.Value{})
		case whole:
			m.Store(addr, m.get(register))
		}
	}
}
