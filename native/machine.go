package native

import "github.com/pystackx/pystackx/native/internal/cfi"

// A machine is all that the unwinder needs to know of an architecture.
type machine interface {
	abi() abi
	kernelThread(set []byte) (Thread, error)
	syscallThread(number int, args [6]uint64, sp, pc Addr) Thread
	recordedID(mem Memory, pointer Addr) (int, bool)

	// callBefore decodes the instruction that ends at a return address.
	callBefore(code Memory, returnAddress Addr) call
	// shapeRules reads unwinding rules from the code at pc, likeliest first.
	shapeRules(code Memory, pc Addr, interrupted bool) []rules
	// entryRules hold at a function's first instruction.
	entryRules() rules
	framePointerRules() rules
	// framePointerHeight is the frame pointer's distance above sp after a function's prologue.
	framePointerHeight(code Memory, function Range) (uint64, bool)
	mayResizeFrame(body []byte) bool
	// longJumps may include spurious targets.
	longJumps(body []byte, at Addr) []Addr
	// tailCalls returns where a function may jump to. With no known end it is taken for a stub.
	tailCalls(code Memory, function Range) (targets []Addr, unknown bool)
	dataReferences(body []byte, at Addr) []Addr

	// interruption reads the kernel's record of a signal, at the sp of its frame.
	interruption(mem Memory, frame Addr) (Interruption, error)
	// transfersControl is true of a return, or a jump or call through a register.
	transfersControl(code Memory, pc Addr) bool
	// keptArgument says where the code from a function's start to a call has left one of its arguments.
	keptArgument(upToCall []byte, index int) cfi.Rule
	// passedConstant returns an argument of the call that ends a stretch of code, if it is a fixed address.
	passedConstant(upToCall []byte, at Addr, index int) (Addr, bool)
	// getterResult runs a function that only returns a constant or a field of its argument.
	getterResult(mem Memory, function, argument Addr) (Addr, bool)
}

// abi gives registers by DWARF number.
type abi struct {
	pc, sp, fp  int
	calleeSaved uint64
	// redZone is how far below sp a function may keep data.
	redZone Addr
}

// A call is what precedes a supposed return address.
type call struct {
	readable bool
	target   Addr // of a direct call
	indirect bool
}

func (c call) found() bool { return c.target != 0 || c.indirect }
