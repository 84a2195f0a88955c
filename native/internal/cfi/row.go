package cfi

import (
	"fmt"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

// Registers is how many DWARF registers a row has rules for. Rules for higher
// numbers (vector registers) play no part in unwinding and are dropped.
const Registers = 33

const maxRememberedRows = 64

// A Kind says how a rule finds its value (DWARF 5, section 6.4.1).
type Kind uint8

const (
	Unspecified  Kind = iota // the ABI decides
	Undefined                // lost
	Same                     // unchanged by this frame
	AtOffset                 // stored at CFA+Offset
	IsOffset                 // is CFA+Offset
	InRegister               // is Register+Offset
	AtRegister               // stored at Register+Offset; only for rules read from machine code
	AtExpression             // stored at the address that Expression gives
	IsExpression             // is what Expression gives
)

// A Rule says where the caller's value of a register is.
type Rule struct {
	Kind       Kind
	Register   uint8
	Offset     int64
	Expression []byte
}

// A Row is the unwinding rules in force at one instruction.
type Row struct {
	CFA            Rule
	Rules          [Registers]Rule
	ReturnRegister uint8
	// Signal marks a signal trampoline: its caller was interrupted, and made no call.
	Signal bool
}

// Row runs the FDE's program as far as pc.
func (f *FDE) Row(pc uint64) (Row, error) {
	m := machine{cie: &f.cie, location: f.Start, target: pc}
	m.row.ReturnRegister = uint8(f.cie.returnRegister)
	m.row.Signal = f.cie.signal
	err := m.run(f.cie.program)
	if err == nil {
		m.initial = m.row.Rules
		err = m.run(f.program)
	}
	if err != nil {
		return Row{}, fmt.Errorf("damaged call frame information: %w", err)
	}
	return m.row, nil
}

type machine struct {
	cie              *cie
	location, target uint64
	row              Row
	initial          [Registers]Rule
	remembered       []Row
}

// Call frame instructions (DWARF 5, table 7.29). The first three hold an operand in their low six bits.
const (
	opAdvance          = 0x40
	opOffset           = 0x80
	opRestore          = 0xc0
	opNop              = 0x00
	opAdvance1         = 0x02
	opAdvance2         = 0x03
	opAdvance4         = 0x04
	opOffsetExtended   = 0x05
	opRestoreExtended  = 0x06
	opUndefined        = 0x07
	opSameValue        = 0x08
	opRegister         = 0x09
	opRememberState    = 0x0a
	opRestoreState     = 0x0b
	opDefCFA           = 0x0c
	opDefCFARegister   = 0x0d
	opDefCFAOffset     = 0x0e
	opDefCFAExpression = 0x0f
	opExpression       = 0x10
	opOffsetSigned     = 0x11
	opDefCFASigned     = 0x12
	opDefCFAOffsetSign = 0x13
	opValOffset        = 0x14
	opValOffsetSigned  = 0x15
	opValExpression    = 0x16
	opSignedWithPC     = 0x2c
	opSigned           = 0x2d
	opArgsSize         = 0x2e
	opNegativeOffset   = 0x2f
)

func (m *machine) run(program []byte) error {
	c := cursor.At(program, 0)
	for c.More() && m.location <= m.target {
		op := c.U8()
		operand := uint64(op & 0x3f)
		switch op & 0xc0 {
		case opAdvance:
			m.location += operand * m.cie.codeAlign
		case opOffset:
			m.set(operand, Rule{Kind: AtOffset, Offset: int64(c.ULEB()) * m.cie.dataAlign})
		case opRestore:
			m.restore(operand)
		default:
			m.extended(op, &c)
		}
	}
	return c.Err()
}

func (m *machine) extended(op uint8, c *cursor.Cursor) {
	scale := m.cie.dataAlign
	cfa := &m.row.CFA
	switch op {
	case opNop, opSigned, opSignedWithPC: // every return address has its authentication code taken off
	case opArgsSize:
		c.ULEB()
	case opAdvance1:
		m.location += uint64(c.U8()) * m.cie.codeAlign
	case opAdvance2:
		m.location += uint64(c.U16()) * m.cie.codeAlign
	case opAdvance4:
		m.location += uint64(c.U32()) * m.cie.codeAlign
	case opOffsetExtended:
		m.set(c.ULEB(), Rule{Kind: AtOffset, Offset: int64(c.ULEB()) * scale})
	case opOffsetSigned:
		m.set(c.ULEB(), Rule{Kind: AtOffset, Offset: c.SLEB() * scale})
	case opNegativeOffset:
		m.set(c.ULEB(), Rule{Kind: AtOffset, Offset: -int64(c.ULEB()) * scale})
	case opValOffset:
		m.set(c.ULEB(), Rule{Kind: IsOffset, Offset: int64(c.ULEB()) * scale})
	case opValOffsetSigned:
		m.set(c.ULEB(), Rule{Kind: IsOffset, Offset: c.SLEB() * scale})
	case opRestoreExtended:
		m.restore(c.ULEB())
	case opUndefined:
		m.set(c.ULEB(), Rule{Kind: Undefined})
	case opSameValue:
		m.set(c.ULEB(), Rule{Kind: Same})
	case opRegister:
		m.set(c.ULEB(), Rule{Kind: InRegister, Register: readRegister(c)})
	case opExpression:
		m.set(c.ULEB(), Rule{Kind: AtExpression, Expression: c.Bytes(c.ULEB())})
	case opValExpression:
		m.set(c.ULEB(), Rule{Kind: IsExpression, Expression: c.Bytes(c.ULEB())})
	case opDefCFA:
		*cfa = Rule{Kind: InRegister, Register: readRegister(c), Offset: int64(c.ULEB())}
	case opDefCFASigned:
		*cfa = Rule{Kind: InRegister, Register: readRegister(c), Offset: c.SLEB() * scale}
	case opDefCFARegister:
		cfa.Kind = InRegister
		cfa.Register = readRegister(c)
	case opDefCFAOffset:
		cfa.Offset = int64(c.ULEB())
	case opDefCFAOffsetSign:
		cfa.Offset = c.SLEB() * scale
	case opDefCFAExpression:
		cfa.Kind = IsExpression
		cfa.Expression = c.Bytes(c.ULEB())
	case opRememberState:
		if len(m.remembered) == maxRememberedRows {
			c.Failf("more than %d remembered states", maxRememberedRows)
		}
		m.remembered = append(m.remembered, m.row)
	case opRestoreState:
		if len(m.remembered) == 0 {
			c.Failf("no state to restore")
			return
		}
		last := len(m.remembered) - 1
		m.row = m.remembered[last]
		m.remembered = m.remembered[:last]
	default:
		c.Failf("unknown instruction %#x", op)
	}
}

// readRegister gives an untracked register a number that is never known.
func readRegister(c *cursor.Cursor) uint8 { return uint8(min(c.ULEB(), Registers)) }

func (m *machine) set(register uint64, rule Rule) {
	if register < Registers {
		m.row.Rules[register] = rule
	}
}

func (m *machine) restore(register uint64) {
	if register < Registers {
		m.row.Rules[register] = m.initial[register]
	}
}
