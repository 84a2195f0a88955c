package variables

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/pystackx/pystackx/native/internal/lines"
)

// Once optimised code has no more use for an argument, DWARF says only which register brought it. The caller's entry
// for that call may say what it put there. GNU's extension to DWARF 4 has other numbers for the same things.
const (
	entryValue, gnuEntryValue = 0xa3, 0xf3

	tagGNUCallSite      = dwarf.Tag(0x4109)
	attrGNUCallValue    = dwarf.Attr(0x2111)
	attrGNUTailCall     = dwarf.Attr(0x2115)
	maxCallersConsulted = 8
)

// A Caller is the frame that called another.
type Caller struct {
	Frame
	Function lines.Scope
	// Callee is where its call leads, in the file's own addresses.
	Callee uint64
}

// withEntryValue replaces the beginning of an expression, if that is a register's value on entry and can be known.
func (r *reader) withEntryValue(expression []byte) []byte {
	if len(expression) < 3 {
		return expression
	}
	isEntryValue := expression[0] == entryValue || expression[0] == gnuEntryValue
	namesOneRegister := expression[1] == 1
	if !isEntryValue || !namesOneRegister {
		return expression
	}
	value, known := r.passedIn(expression[2:3])
	if !known {
		return expression
	}
	return append(binary.LittleEndian.AppendUint64([]byte{byte(op.DW_OP_const8u)}, value), expression[3:]...)
}

func (r *reader) passedIn(register []byte) (value uint64, known bool) {
	if r.Caller == nil || r.consulted >= maxCallersConsulted {
		return 0, false
	}
	// After a tail call, the caller's call was of another function, or of this function with other arguments.
	calledAnother := r.function.Start() != r.Caller.Callee
	if calledAnother || findCall(r.function.Entry, isTailCall, 0).Tag() != 0 {
		return 0, false
	}
	call := findCall(r.Caller.Function.Entry, func(e lines.Entry) bool {
		return own(e, dwarf.AttrCallReturnPC) == r.Caller.Site+1 || own(e, dwarf.AttrLowpc) == r.Caller.Site+1
	}, 0)
	for parameter := range call.Children() {
		if place, _ := own(parameter, dwarf.AttrLocation).([]byte); !slices.Equal(place, register) {
			continue
		}
		expression, found := own(parameter, dwarf.AttrCallValue).([]byte)
		if !found {
			expression, _ = own(parameter, attrGNUCallValue).([]byte)
		}
		outer := &reader{Frame: r.Caller.Frame, function: r.Caller.Function, consulted: r.consulted + 1}
		outer.findFrameBase()
		value, pieces, err := outer.evaluate(expression)
		return value, err == nil && pieces == nil
	}
	return 0, false
}

// own returns an attribute that is not inherited, as a call's origin is the function that it calls.
func own(e lines.Entry, attr dwarf.Attr) any {
	if field := e.Field(attr); field != nil {
		return field.Val
	}
	return nil
}

func isTailCall(call lines.Entry) bool {
	return call.Field(dwarf.AttrCallTailCall) != nil || call.Field(attrGNUTailCall) != nil
}

func findCall(block lines.Entry, matches func(lines.Entry) bool, depth int) lines.Entry {
	for child := range block.Children() {
		switch child.Tag() {
		case dwarf.TagCallSite, tagGNUCallSite:
			if matches(child) {
				return child
			}
		case dwarf.TagLexDwarfBlock, dwarf.TagInlinedSubroutine:
			if depth == maxBlocks {
				continue
			}
			if found := findCall(child, matches, depth+1); found.Tag() != 0 {
				return found
			}
		}
	}
	return lines.Entry{}
}
