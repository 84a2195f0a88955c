package cpython

import (
	"slices"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

const (
	maxScannedCode = 1 << 16
	maxLockCalls   = 64
)

// A lockCall is a place in bytecode that calls acquire or release on a variable, or on an attribute of a variable.
type lockCall struct {
	offset   int
	releases bool
	// slot is the variable's, or -1 for a global.
	slot       int
	global     string
	attributes []string
}

// findLockCalls tries each word as the start of a call, which needs no knowledge of the other instructions.
// What lies in their caches will not happen to spell a whole call.
func findLockCalls(code []byte, names []string, ops *loadOpcodes, firstCell int) (calls []lockCall) {
	const longestPath = 4
	nameAt := func(index int) string {
		if index < len(names) {
			return names[index]
		}
		return ""
	}
	for start := 0; start+2 < len(code) && len(calls) < maxLockCalls; start += 2 {
		call := lockCall{offset: start, slot: -1}
		at := start + 2
		argument := int(code[start+1])
		switch opcode := code[start]; {
		case slices.Contains(ops.local, opcode):
			call.slot = argument
		case slices.Contains(ops.cell, opcode):
			call.slot = firstCell + argument
		case slices.Contains(ops.global, opcode):
			call.global = nameAt(argument >> ops.globalShift)
			at += 2 * ops.globalCaches
		case slices.Contains(ops.name, opcode):
			call.global = nameAt(argument)
		default:
			continue
		}
		for ; at+1 < len(code) && len(call.attributes) <= longestPath; at += 2 + 2*ops.attributeCaches {
			if !slices.Contains(ops.attribute, code[at]) && !slices.Contains(ops.method, code[at]) {
				break
			}
			name := nameAt(int(code[at+1]) >> ops.attributeShift)
			if name == "acquire" || name == "release" {
				call.releases = name == "release"
				calls = append(calls, call)
				break
			}
			call.attributes = append(call.attributes, name)
		}
	}
	return calls
}

func (v *view) bytecodeOf(code *Code) []byte {
	if v.Code.Instructions != offsets.Absent {
		return v.bytes(code.addr.Add(v.Code.Instructions), min(code.size, maxScannedCode))
	}
	return v.bytesOf(v.pointer(code.addr, v.Code.Bytecode), maxScannedCode)
}

func (o *Objects) lockCallsOf(code *Code) []lockCall {
	calls, known := o.calls[code]
	if known {
		return calls
	}
	if names := o.namesOf(code); slices.Contains(names, "release") {
		v := o.view()
		firstCell := 0
		if v.Code.LocalKinds == offsets.Absent {
			firstCell = v.count(v.pointer(code.addr, v.Code.LocalNames), v.Object.Size, maxVariables)
		}
		calls = findLockCalls(v.bytecodeOf(code), names, v.traits.loads, firstCell)
	}
	o.calls[code] = calls
	return calls
}

// target returns the object that a call is made on, or 0. variable gives the value in a slot.
func (o *Objects) target(call lockCall, globals native.Addr, variable func(slot int) native.Addr) (object native.Addr) {
	if call.slot >= 0 {
		object = variable(call.slot)
	} else {
		object = o.global(globals, call.global)
	}
	for _, name := range call.attributes {
		object = o.view().member(object, name)
	}
	return object
}

// A stretch is a range of offsets in bytecode.
type stretch struct{ start, end int }

// pendingHandlers returns the stretches of bytecode that an exception in a frame would run through.
func (o *Objects) pendingHandlers(frame *Frame) (stretches []stretch) {
	// struct PyTryBlock
	const (
		blockSize    = 12
		blockHandler = 4
		mostBlocks   = 20
	)
	v := o.view()
	if v.Frame.Blocks == offsets.Absent {
		// A handler's body has a handler of its own, which leads on to the next one outward.
		table := v.handlersOf(frame.Code, o.handlers)
		for h := handlerAt(table, frame.offset); h.end != 0 && len(stretches) < 2*mostBlocks; {
			start := h.target
			h = handlerAt(table, start)
			stretches = append(stretches, stretch{start, h.end})
		}
		return stretches
	}
	code := v.bytecodeOf(frame.Code)
	for i := range min(v.int32(frame.Addr, v.Frame.BlockCount), mostBlocks) {
		start := v.int32(frame.Addr, v.Frame.Blocks+i*blockSize+blockHandler)
		if v.Frame.StackSize != offsets.Absent {
			start *= 2 // 3.10 counts instructions
		}
		end := start
		for end >= 0 && end < len(code) && !slices.Contains(v.traits.loads.endsHandler, code[end]) {
			end += 2
		}
		stretches = append(stretches, stretch{start, end})
	}
	return stretches
}

// sameLock reports whether two calls are written on the same expression.
func (c lockCall) sameLock(other lockCall) bool {
	return c.slot == other.slot && c.global == other.global && slices.Equal(c.attributes, other.attributes)
}

// pendingReleases returns the calls of release that a frame is bound to make: those in the handlers that it is inside, and
// those that come next after an acquire which it has passed.
func (o *Objects) pendingReleases(frame *Frame) (pending []lockCall) {
	calls := o.lockCallsOf(frame.Code)
	if len(calls) == 0 {
		return nil
	}
	ahead := len(calls)
	if at := slices.IndexFunc(calls, func(call lockCall) bool { return call.offset > frame.offset }); at >= 0 {
		ahead = at
	}
	stretches := o.pendingHandlers(frame)
	for i, call := range calls {
		if !call.releases || slices.ContainsFunc(pending, call.sameLock) {
			continue
		}
		previous := i - 1
		for previous >= 0 && !calls[previous].sameLock(call) {
			previous--
		}
		inHandler := slices.ContainsFunc(stretches, func(s stretch) bool { return s.start <= call.offset && call.offset < s.end })
		// An acquire that lies ahead has not been reached. An acquire in the handler is for the handler's own use.
		first := slices.IndexFunc(calls, func(other lockCall) bool { return !other.releases && other.sameLock(call) })
		cleansUp := inHandler && first < ahead
		followsAcquire := previous >= 0 && !calls[previous].releases
		comesNext := followsAcquire && previous < ahead && i >= ahead
		if cleansUp || comesNext {
			pending = append(pending, call)
		}
	}
	return pending
}

// acquired returns the objects that a frame is bound to release.
func (o *Objects) acquired(frame *Frame) (objects []native.Addr) {
	pending := o.pendingReleases(frame)
	if len(pending) == 0 {
		return nil
	}
	globals := o.view().pointer(frame.Addr, o.w.Frame.Globals)
	inSlot := func(slot int) native.Addr { return o.view().valueOf(frame, variable{slot: slot, cell: true}) }
	for _, call := range pending {
		if object := o.target(call, globals, inSlot); object != 0 {
			objects = append(objects, object)
		}
	}
	return objects
}

// releasedOnExit returns the objects that a manager's own __exit__ releases, and does not acquire.
func (o *Objects) releasedOnExit(m manager) (objects []native.Addr) {
	v := o.view()
	function := m.exit
	if v.classOf(function) == "method" {
		function = v.pointer(function, v.Builtin.MethodFunction)
	}
	if v.classOf(function) != "function" {
		return nil
	}
	code := o.w.reader.code(v, v.pointer(function, v.Builtin.FunctionCode))
	if code == nil {
		return nil
	}
	globals := v.pointer(function, v.Builtin.FunctionGlobals)
	// Of the variables of __exit__, only self is known before the call.
	inSlot := func(slot int) native.Addr {
		if slot == 0 {
			return m.object
		}
		return 0
	}
	var acquired []native.Addr
	for _, call := range o.lockCallsOf(code) {
		object := o.target(call, globals, inSlot)
		if !call.releases {
			acquired = append(acquired, object)
		} else if object != 0 && object != m.object && !slices.Contains(acquired, object) {
			objects = append(objects, object)
		}
	}
	return objects
}
