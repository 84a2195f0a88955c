package cpython

import (
	"strings"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

// returnOpcodesOf lists the instructions after which a frame is gone. TestReturnOpcodes compares them with each interpreter's.
func returnOpcodesOf(v offsets.Version) []byte {
	switch {
	case v.Major == 2, v.Minor <= 10:
		return []byte{83}
	case v.Minor == 11:
		return []byte{75, 83}
	case v.Minor == 12:
		return []byte{75, 83, 121}
	case v.Minor == 13:
		return []byte{35, 36, 103}
	case v.Minor == 14:
		return []byte{34, 35}
	}
	return []byte{32, 33}
}

// HasReturned is for a frame of a thread that was not stopped. A call that is over leaves its frame in memory, still
// linked to where its caller was, and only the instruction that it ended on gives it away. A yield counts too.
func (r *Reader) HasReturned(mem native.Memory, frame *Frame) bool {
	v := r.runtime.view(mem)
	// A free-threaded build's copies of the bytecode have these instructions at the same places.
	bytecode := frame.Code.addr.Add(v.Code.Instructions)
	if v.Code.Instructions == offsets.Absent {
		bytecode = v.pointer(frame.Code.addr, v.Code.Bytecode).Add(v.Object.BytesData)
	}
	if frame.Suspended || frame.offset < 0 {
		return frame.Suspended
	}
	opcode := byte(v.uint8(bytecode, frame.offset))
	return strings.IndexByte(v.traits.returns, opcode) >= 0
}

// Advance reads again where a frame is. It returns false if that is not in its code.
func (r *Reader) Advance(mem native.Memory, frame *Frame) bool {
	v := r.runtime.view(mem)
	frame.offset = v.offsetOf(frame.Addr, frame.Code.addr)
	isPastEnd := v.traits.anchored && frame.offset > frame.Code.size
	return v.err == nil && frame.offset >= frame.Code.firstTraceable && !isPastEnd
}

// Bytecode returns where the instructions that a frame runs are in memory. It is empty if that cannot be read.
func (r *Reader) Bytecode(mem native.Memory, frame *Frame) native.Range {
	v := r.runtime.view(mem)
	code := frame.Code
	if v.traits.anchored {
		start := v.firstInstruction(frame.Addr, code.addr)
		if v.err != nil {
			return native.Range{}
		}
		return native.Range{Start: start, End: start.Add(code.size)}
	}
	if code.size == 0 {
		code.size = v.count(code.identity.bytecode, v.Object.Size, absurdLength)
	}
	start := code.identity.bytecode.Add(v.Object.BytesData)
	return native.Range{Start: start, End: start.Add(code.size)}
}
