package cfi

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/go-delve/delve/pkg/dwarf/op"
)

const maxExpression = 256

// Evaluate runs a DWARF expression. register gives the values that are known.
// If cfa is not zero it starts on the stack, as it does for a register's rule.
func Evaluate(expression []byte, cfa uint64, register func(int) (uint64, bool), read func([]byte, uint64) error) (uint64, error) {
	if cfa != 0 {
		expression = append([]byte{byte(op.DW_OP_call_frame_cfa)}, expression...)
	}
	machine := Machine{CFA: cfa, Register: register, Read: read}
	value, pieces, err := machine.Locate(expression)
	if err == nil && pieces != nil {
		err = errors.New("DWARF expression gives a location, not a value")
	}
	return value, err
}

// A Machine is what a DWARF expression may refer to.
type Machine struct {
	CFA, FrameBase, Bias uint64
	Register             func(int) (uint64, bool)
	Read                 func([]byte, uint64) error
}

// Locate runs an expression, which gives either an address or pieces.
func (m *Machine) Locate(expression []byte) (addr uint64, pieces []op.Piece, err error) {
	// The evaluator panics on stack underflow and division by zero.
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("damaged DWARF expression: %v", problem)
		}
	}()
	if len(expression) > maxExpression || holdsHugeValue(expression) {
		return 0, nil, errors.New("DWARF expression is too long")
	}
	var values [Registers]op.DwarfRegister
	known := make([]*op.DwarfRegister, Registers)
	for i := range known {
		if v, ok := m.Register(i); ok {
			values[i].Uint64Val = v
			known[i] = &values[i]
		}
	}
	registers := op.NewDwarfRegisters(m.Bias, known, binary.LittleEndian, 0, 0, 0, 0)
	registers.CFA = int64(m.CFA)
	registers.FrameBase = int64(m.FrameBase)
	result, pieces, err := op.ExecuteStackProgram(*registers, expression, 8, func(p []byte, addr uint64) (int, error) {
		return len(p), m.Read(p, addr)
	})
	return uint64(result), pieces, err
}

// holdsHugeValue looks at every byte, since a branch can land on any: the
// evaluator allocates the size that follows DW_OP_implicit_value unchecked.
func holdsHugeValue(expression []byte) bool {
	for i := range len(expression) - 2 {
		if op.Opcode(expression[i]) == op.DW_OP_implicit_value && expression[i+1]&expression[i+2] >= 0x80 {
			return true
		}
	}
	return false
}
