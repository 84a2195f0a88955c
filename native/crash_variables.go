package native

import (
	"slices"

	"github.com/pystackx/pystackx/native/internal/variables"
)

// A Variable is an argument or a local variable of a C frame. A value that cannot be known says so, in angle brackets.
type Variable struct {
	Name, Value string
	Argument    bool
}

// ValueOptions say how much of a value is written. The zero value gives only numbers and pointers.
type ValueOptions struct {
	// Depth is how many structures, one inside another, are opened. Length is about how many characters are written.
	Depth, Length int
	// Object describes the Python object at an address, and Tensor the tensor whose implementation is there.
	// Each returns "" if the address holds something else. Both are needed if Depth is not 0.
	Object, Tensor func(addr uint64) string
}

// A FrameState is a frame that has [Frame.Kept], with the memory as it was at that moment.
type FrameState struct {
	*Frame
	Memory Memory
	// Vectors is nil unless the frame was interrupted, and its floating-point registers are known.
	Vectors *Vectors
}

// FrameVariables returns, for each of the module's frames, the variables of each function that [Module.Locate] lists
// there. It needs DWARF. Ask for all frames at once, each thread's innermost first.
func (m *Module) FrameVariables(frames []FrameState, options ValueOptions) [][][]Variable {
	found := make([][][]Variable, len(frames))
	if !m.open() || m.changedSinceOpened() {
		return found
	}
	var offsets []uint64
	for _, f := range frames {
		offsets = append(offsets, uint64(f.Site()-m.bias))
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(offsets)))
	positions := m.positions(sorted)
	if positions == nil {
		return found
	}
	unwinder := NewUnwinder(m.space)
	unwinder.refresh()
	var caller *variables.Caller
	for i, f := range slices.Backward(frames) {
		at, _ := slices.BinarySearch(sorted, offsets[i])
		frame := variables.Frame{
			Site: offsets[i], Bias: uint64(m.bias), CFA: uint64(f.CFA),
			Register: func(number int) (uint64, bool) { return f.register(m.space.machine.abi(), number) },
			Read:     func(addr uint64, p []byte) error { return f.Memory.Read(Addr(addr), p) },
		}
		if caller != nil && isDirectCaller(frames[i+1].Frame, f.Frame) {
			frame.Caller = caller
		}
		caller = nil
		if len(positions[at]) > 0 {
			caller = &variables.Caller{
				Frame: frame, Function: positions[at][0].Scope, Callee: uint64(unwinder.calledFunction(f.PC) - m.bias),
			}
		}
		for _, read := range variables.Read(positions[at], frame, variables.Options(options)) {
			var converted []Variable
			for _, v := range read {
				converted = append(converted, Variable(v))
			}
			found[i] = append(found[i], converted)
		}
	}
	return found
}

func isDirectCaller(outer, inner *Frame) bool {
	return outer.SP == inner.CFA && !outer.Interrupted && !outer.Gap
}

func (f FrameState) register(abi abi, number int) (uint64, bool) {
	if vector := number - abi.firstVector; f.Vectors != nil && vector >= 0 && vector < abi.vectors {
		return f.Vectors[vector], true
	}
	regs := f.Registers()
	value, known := regs.Get(number)
	return uint64(value), known && number < len(abi.names)
}
