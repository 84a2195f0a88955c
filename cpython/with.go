package cpython

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

const maxStackDepth = 256

// valueStack returns where a frame's temporaries begin.
func (v *view) valueStack(frame *Frame) native.Addr {
	if v.Frame.Stack != offsets.Absent {
		return v.pointer(frame.Addr, v.Frame.Stack)
	}
	return frame.Addr.Add(v.Frame.Locals + wordSize*v.int32(frame.Code.addr, v.Code.LocalCount))
}

func (v *view) stackValue(stack native.Addr, index int) native.Addr {
	return v.pointer(stack, index*wordSize) &^ tagBits
}

// guardedDepth is how much of a running frame's value stack is surely in use: the
// part that its innermost handler would keep. The rest may be left over from earlier.
func (v *view) guardedDepth(frame *Frame, handlers map[*Code][]byte) int {
	if v.Frame.Blocks != offsets.Absent {
		const blockSize, blockLevel, mostBlocks = 12, 8, 20 // struct PyTryBlock
		if !frame.inBlock {
			return 0
		}
		if count := v.int32(frame.Addr, v.Frame.BlockCount); count > 0 && count <= mostBlocks {
			return v.int32(frame.Addr, v.Frame.Blocks+(count-1)*blockSize+blockLevel)
		}
		return 0
	}
	table, known := handlers[frame.Code]
	if !known {
		table = v.bytesOf(v.pointer(frame.Code.addr, v.Code.Handlers), maxLineTable)
		handlers[frame.Code] = table
	}
	return handlerDepth(table, frame.offset)
}

// handlerDepth reads co_exceptiontable, whose entries are four numbers of six bits to a byte, high bits first.
func handlerDepth(table []byte, offset int) int {
	next := func() (value int) {
		for more := true; more && len(table) > 0; table = table[1:] {
			value, more = value<<6|int(table[0]&63), table[0]&64 != 0
		}
		return value
	}
	for len(table) > 0 {
		if start, size, _, depthAndFlag := next(), next(), next(), next(); start <= offset/2 && offset/2 < start+size {
			return depthAndFlag >> 1
		}
	}
	return 0
}

// managers returns the objects whose with blocks a frame is inside. Each has left its __exit__ on the value stack.
func (v *view) managers(frame *Frame, depth int) (found []native.Addr) {
	stack := v.valueStack(frame)
	for i := range min(depth, maxStackDepth) {
		name, self := v.method(v.stackValue(stack, i))
		if name != "__exit__" {
			continue
		}
		if self == 0 && i+1 < depth { // from 3.14 the two lie side by side
			self = v.stackValue(stack, i+1)
		}
		found = append(found, self)
	}
	return found
}

// Held returns, for each chain, the locks that it has taken by a with statement, as
// [Wait.Lock] names them. It is an inference: a plain lock records no owner.
func (r *Runtime) Held(mem native.Memory, chains []Chain) [][]native.Addr {
	v, handlers := r.objectView(mem), map[*Code][]byte{}
	held := make([][]native.Addr, len(chains))
	for n, chain := range chains {
		for i := range chain.Frames {
			v.clearError()
			depth := v.guardedDepth(&chain.Frames[i], handlers)
			if depth <= 0 {
				continue
			}
			for _, manager := range v.managers(&chain.Frames[i], depth) {
				if lock := v.lockOf(manager, true); lock != 0 && v.clearError() && !v.mayHaveReleased(chain.Frames[:i+1], lock) {
					held[n] = append(held[n], lock)
				}
			}
		}
	}
	return held
}

// mayHaveReleased reports whether the code inside a with block may have released its lock for a while.
func (v *view) mayHaveReleased(inner []Frame, lock native.Addr) bool {
	for i := range inner[:min(len(inner), maxStackDepth)] {
		if frame := &inner[i]; strings.HasSuffix(frame.Code.File, "/threading.py") || strings.HasSuffix(frame.Code.File, "/synchronize.py") {
			if frame.Code.Name == "wait" && v.lockOf(v.local(frame, "self"), false) == lock {
				return true // Condition.wait
			}
			continue
		}
		// A function's names are listed in the order of their first use.
		names := slices.Collect(v.elements(v.pointer(inner[i].Code.addr, v.Code.Names)))
		first := func(name string) int {
			return slices.IndexFunc(names, func(text native.Addr) bool { return v.textIs(text, name) })
		}
		if release := first("release"); release >= 0 && release < first("acquire") {
			return true
		}
	}
	return false
}
