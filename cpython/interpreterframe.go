package cpython

import (
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

// Values of a frame's owner field.
const (
	ownedByGenerator = 1
	ownedByEval      = 3 // an entry frame, on the C stack
	lastOwner        = 4
)

// tagBits are set in some references from 3.14.
const tagBits = 3

// readInterpreterFrames is for 3.11 and later. The frames that one eval call runs
// end at its entry frame, or in 3.11 where the next record's frames begin.
func (w *walker) readInterpreterFrames() {
	first := w.optional(w.state.Addr, w.Thread.Frame)
	if w.Thread.CFrame != offsets.Absent {
		first = w.frameOfRecord(0)
	}
	w.chain.Anchored = true
	record := 0
	unanchored := 0
	var previous native.Addr
	anchor := func(addr native.Addr) {
		for ; unanchored < len(w.chain.Frames); unanchored++ {
			w.chain.Frames[unanchored].Anchor = addr
		}
		w.chain.Anchors = append(w.chain.Anchors, addr)
	}
	endRunsBefore := func(frame native.Addr) {
		for record < len(w.records) && w.err == nil && w.frameOfRecord(record+1) == frame {
			if w.Frame.IsEntry != offsets.Absent {
				if previous != 0 && w.uint8(previous, w.Frame.IsEntry) != 1 {
					w.failf("the chain of frames ends short of its eval frame's first")
					return
				}
				anchor(w.records[record])
			}
			record++
		}
	}
	w.eachFrame(first, func(addr native.Addr) {
		endRunsBefore(addr)
		previous = addr
		switch owner := w.uint8(addr, w.Frame.Owner); {
		case owner < ownedByEval:
			w.readInterpreterFrame(addr, owner)
		case owner > lastOwner:
			w.failf("the frame at %v has the unknown owner %d", addr, owner)
		case w.traits.baseFrame && w.pointer(addr, w.Frame.Previous) == 0 && addr-w.state.Addr < 4096:
			// The base frame is part of the thread state.
		case owner == ownedByEval:
			anchor(addr)
		}
	})
	endRunsBefore(0)
	if record < len(w.records) {
		w.failf("the chain of frames skips an eval frame")
	}
	// A generator is linked in and made current by two stores, which the compiler may swap.
	if len(w.chain.Frames) > 0 && unanchored == 0 {
		w.failf("the chain of frames reaches no eval frame")
	}
	w.checkInnermostIsLive()
}

// frameOfRecord returns the innermost frame of a record. The root follows the last.
func (w *walker) frameOfRecord(i int) native.Addr {
	if i < len(w.records) {
		return w.pointer(w.records[i], w.CFrame.Frame)
	}
	return w.pointer(w.state.Addr.Add(w.Thread.RootCFrame), w.CFrame.Frame)
}

func (w *walker) readInterpreterFrame(addr native.Addr, owner int) {
	object := w.pointer(addr, w.Frame.Code) &^ tagBits
	code := w.reader.code(w.view, object)
	offset := w.offsetOf(addr, object)
	switch {
	case w.err != nil:
	case code.FirstLine == 0 && code.Name == "__init__":
		// The shim that checks what a specialised __init__ returns.
	case offset < -2 || offset > code.size:
		w.failf("the frame at %v points outside its bytecode", addr)
	case owner != ownedByGenerator && offset < code.firstTraceable:
		// It has not started, and the interpreter would not show it either.
	default:
		w.chain.Frames = append(w.chain.Frames, Frame{Addr: addr, Code: code, offset: offset})
	}
}

// offsetOf returns where a frame is in the bytecode of its code object.
func (v *view) offsetOf(frame, code native.Addr) int {
	switch {
	case v.Frame.Owner == offsets.Absent && v.Frame.StackSize == offsets.Absent:
		return v.int32(frame, v.Frame.LastIndex)
	case v.Frame.Owner == offsets.Absent:
		return 2 * v.int32(frame, v.Frame.LastIndex) // 3.10 counts instructions
	}
	return int(v.pointer(frame, v.Frame.Instruction) - v.firstInstruction(frame, code))
}

// firstInstruction is for 3.11 and later. A free-threaded build has a copy of the bytecode for each thread.
func (v *view) firstInstruction(frame, code native.Addr) native.Addr {
	if v.Frame.CodeCopy == offsets.Absent {
		return code.Add(v.Code.Instructions)
	}
	// The array of copies begins with its length.
	return v.pointer(v.pointer(code, v.Code.Copies), wordSize*(1+v.int32(frame, v.Frame.CodeCopy)))
}

// checkInnermostIsLive catches a record that still names a frame from an earlier call.
func (w *walker) checkInnermostIsLive() {
	if w.Thread.DataLimit == offsets.Absent || len(w.chain.Frames) == 0 {
		return
	}
	unused := native.Range{Start: w.pointer(w.state.Addr, w.Thread.DataTop), End: w.pointer(w.state.Addr, w.Thread.DataLimit)}
	if frame := w.chain.Frames[0].Addr; unused.Contains(frame) {
		w.failf("the frame at %v has already returned", frame)
	}
}
