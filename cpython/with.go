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
		// struct PyTryBlock
		const (
			blockSize  = 12
			blockLevel = 8
			mostBlocks = 20
		)
		if !frame.inBlock {
			return 0
		}
		if count := v.int32(frame.Addr, v.Frame.BlockCount); count > 0 && count <= mostBlocks {
			return v.int32(frame.Addr, v.Frame.Blocks+(count-1)*blockSize+blockLevel)
		}
		return 0
	}
	// An await has a handler of its own, which keeps even the manager that is still being entered.
	const mostNested = 40
	table := v.handlersOf(frame.Code, handlers)
	h := handlerAt(table, frame.offset)
	depth := h.depth
	for i := 0; i < mostNested && h.end != 0 && !h.restoresOffset; i++ {
		h = handlerAt(table, h.target)
		depth = min(depth, h.depth)
	}
	return depth
}

func (v *view) handlersOf(code *Code, handlers map[*Code][]byte) []byte {
	table, known := handlers[code]
	if !known {
		table = v.bytesOf(v.pointer(code.addr, v.Code.Handlers), maxLineTable)
		handlers[code] = table
	}
	return table
}

// A handler is where an exception that is raised before end goes, in bytes, and how much of the value stack it keeps.
type handler struct {
	end, target, depth int
	// restoresOffset is set for the handler of a with block, and for a handler that cleans up after another.
	restoresOffset bool
}

// handlerAt reads co_exceptiontable, whose entries are four numbers of six bits to a byte, high bits first.
func handlerAt(table []byte, offset int) handler {
	next := func() (value int) {
		for more := true; more && len(table) > 0; table = table[1:] {
			value = value<<6 | int(table[0]&63)
			more = table[0]&64 != 0
		}
		return value
	}
	for len(table) > 0 {
		// The table counts instructions, of two bytes each.
		start := 2 * next()
		end := start + 2*next()
		target := 2 * next()
		depthAndFlag := next()
		if start <= offset && offset < end {
			return handler{end: end, target: target, depth: depthAndFlag >> 1, restoresOffset: depthAndFlag&1 != 0}
		}
	}
	return handler{}
}

// A manager is the object of a with block, and its __exit__.
type manager struct{ object, exit native.Addr }

// managers returns the context managers whose with blocks a frame is inside. Each has left its __exit__ on the value stack.
func (v *view) managers(frame *Frame, depth int) (found []manager) {
	stack := v.valueStack(frame)
	for i := range min(depth, maxStackDepth) {
		exit := v.stackValue(stack, i)
		name, self := v.method(exit)
		if name != "__exit__" && name != "__aexit__" {
			continue
		}
		if self == 0 && i+1 < depth { // from 3.14 the two lie side by side
			self = v.stackValue(stack, i+1)
		}
		found = append(found, manager{self, exit})
	}
	return found
}

// mayHaveReleased reports whether the code inside a with block may have released its lock for a while.
func (o *Objects) mayHaveReleased(inner []Frame, lock native.Addr) bool {
	v := o.view()
	for i := range inner[:min(len(inner), maxStackDepth)] {
		frame := &inner[i]
		if strings.HasSuffix(frame.Code.File, "/threading.py") || strings.HasSuffix(frame.Code.File, "/synchronize.py") {
			if frame.Code.Name == "wait" && v.lockOf(v.local(frame, "self"), false) == lock {
				return true // Condition.wait
			}
			continue
		}
		// A function's names are listed in the order of their first use.
		names := o.namesOf(inner[i].Code)
		if release := slices.Index(names, "release"); release >= 0 && release < slices.Index(names, "acquire") {
			return true
		}
	}
	return false
}
