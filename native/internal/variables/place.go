package variables

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/pystackx/pystackx/native/internal/cfi"
	"github.com/pystackx/pystackx/native/internal/lines"
)

// largestPiecemeal bounds a value that is put together from registers and constants.
const largestPiecemeal = 4096

// A place is where a value is: at an address, or in pieces that come from registers, constants and memory.
type place struct {
	addr uint64
	// pieces has the bytes of such a value. problems says for each byte why it is not known, and is empty for a known byte.
	pieces   []byte
	problems []string
}

func (p place) plus(offset uint64) place {
	if p.problems == nil {
		return place{addr: p.addr + offset}
	}
	offset = min(offset, uint64(len(p.pieces)))
	return place{pieces: p.pieces[offset:], problems: p.problems[offset:]}
}

func (p *place) add(data []byte, size int, problem string) {
	for i := range min(size, largestPiecemeal-len(p.pieces)) {
		if i < len(data) {
			p.pieces = append(p.pieces, data[i])
			p.problems = append(p.problems, "")
		} else {
			p.pieces = append(p.pieces, 0)
			p.problems = append(p.problems, problem)
		}
	}
}

// load returns some bytes of a value, or else why they are not known.
func (r *reader) load(p place, size uint64) (data []byte, problem string) {
	if p.problems == nil {
		data = make([]byte, size)
		if r.Read(p.addr, data) != nil {
			return nil, unreadable
		}
		return data, ""
	}
	if size > uint64(len(p.pieces)) {
		return nil, optimisedOut
	}
	if i := slices.IndexFunc(p.problems[:size], func(problem string) bool { return problem != "" }); i >= 0 {
		return nil, p.problems[i]
	}
	return p.pieces[:size], ""
}

func littleEndian(value uint64) []byte { return binary.LittleEndian.AppendUint64(nil, value) }

func (r *reader) locate(entry lines.Entry, size uint64) (found place, problem string) {
	found.problems = []string{}
	switch constant := entry.Value(dwarf.AttrConstValue).(type) {
	case int64:
		found.add(littleEndian(uint64(constant)), 8, "")
		return found, ""
	case []byte:
		found.add(constant, len(constant), "")
		return found, ""
	}
	expression, understood := r.Scope.Expression(entry, dwarf.AttrLocation, r.Site)
	if !understood {
		return found, unavailable
	}
	if len(expression) == 0 {
		return found, optimisedOut
	}
	addr, pieces, err := r.evaluate(expression)
	switch {
	case err != nil && describesLostValue(expression):
		return found, optimisedOut
	case err != nil:
		return found, unavailable
	case pieces == nil:
		return place{addr: addr}, ""
	}
	for _, piece := range pieces {
		if piece.Size == 0 && len(pieces) == 1 {
			piece.Size = int(min(size, largestPiecemeal))
		}
		data, problem := r.contentsOf(piece)
		found.add(data, piece.Size, problem)
	}
	return found, ""
}

// contentsOf returns a piece's bytes. If they are fewer than the piece's size, rest says why the others are missing.
func (r *reader) contentsOf(piece op.Piece) (data []byte, rest string) {
	switch {
	case piece.Kind == op.AddrPiece:
		return r.load(place{addr: piece.Val}, min(uint64(piece.Size), largestPiecemeal))
	case piece.Kind == op.RegPiece:
		if value, known := r.Register(int(piece.Val)); known {
			return littleEndian(value), unavailable
		}
		return nil, unavailable
	case piece.Bytes != nil:
		return piece.Bytes, optimisedOut
	}
	return littleEndian(piece.Val), unavailable
}

// describesLostValue is true of an expression that begins with what a register held when the function was entered,
// or with a pointer to something that is not in memory.
func describesLostValue(expression []byte) bool {
	const implicitPointer, gnuImplicitPointer, gnuParameter = 0xa0, 0xf2, 0xfa
	return slices.Contains([]byte{implicitPointer, entryValue, gnuImplicitPointer, gnuEntryValue, gnuParameter}, expression[0])
}

func (r *reader) findFrameBase() {
	guard(func() {
		expression, _ := r.function.Expression(r.function.Entry, dwarf.AttrFrameBase, r.Site)
		base, pieces, err := r.evaluate(expression)
		r.frameBase = base
		r.hasFrameBase = err == nil && pieces == nil
		if err == nil && len(pieces) == 1 && pieces[0].Kind == op.RegPiece {
			r.frameBase, r.hasFrameBase = r.Register(int(pieces[0].Val))
		}
	})
}

func (r *reader) evaluate(expression []byte) (uint64, []op.Piece, error) {
	// The evaluator would take an unknown frame base for 0.
	if !r.hasFrameBase && bytes.IndexByte(expression, byte(op.DW_OP_fbreg)) >= 0 {
		return 0, nil, op.ErrMemoryReadUnavailable
	}
	machine := cfi.Machine{
		CFA: r.CFA, FrameBase: r.frameBase, Bias: r.Bias, Register: r.Register,
		Read: func(p []byte, addr uint64) error { return r.Read(addr, p) },
	}
	expression = r.withEntryValue(expression)
	addr, pieces, err := machine.Locate(expression)
	isWhole := pieces == nil || len(pieces) == 1 && pieces[0].Size == 0
	if err != nil || isWhole {
		return addr, pieces, err
	}
	return addr, withoutEmptyPieces(expression, pieces), nil
}

// withoutEmptyPieces mends the evaluator's habit of reading a piece that has no location as the constant 0. Such a
// piece cannot be told from a true 0, so if the expression may have one, every constant 0 is taken to be unknown.
func withoutEmptyPieces(expression []byte, pieces []op.Piece) []op.Piece {
	const piece = byte(op.DW_OP_piece)
	hasEmpty := expression[0] == piece
	for i := 0; i+2 < len(expression); i++ {
		hasEmpty = hasEmpty || expression[i] == piece && (expression[i+2] == piece || expression[i+1] >= 0x80)
	}
	for i := range pieces {
		p := &pieces[i]
		isZero := p.Kind == op.ImmPiece && p.Val == 0 && p.Bytes == nil
		if hasEmpty && isZero {
			p.Bytes = []byte{}
		}
	}
	return pieces
}
