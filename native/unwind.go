package native

import (
	"math/bits"
	"slices"
)

const (
	// MaxFrames is the depth at which unwinding gives up.
	MaxFrames = 1 << 20
	// maxDescents bounds the steps that do not move up the stack, which makes unwinding end.
	maxDescents = 64
	// maxSearchSteps bounds all the searching for one stack.
	maxSearchSteps = 1 << 21
)

// A Method is how a frame was found from its callee.
type Method uint8

// The methods, in order of trust.
const (
	ByRegisters Method = iota
	ByCFI
	ByCode // the callee's machine code showed the layout of its frame
	ByFramePointer
	ByAnchor
	ByScan
)

func (m Method) String() string {
	return [...]string{"registers", "cfi", "code", "frame-pointer", "anchor", "scan"}[m]
}

// A Frame is one C call. It occupies [SP, CFA). An address that is not known is 0.
type Frame struct {
	PC, SP, CFA Addr
	// Function is where its unwinding entry begins, if it has one.
	Function Addr
	Module   *Module
	Method   Method
	// Interrupted is set if PC is the next instruction, and not a return address.
	Interrupted bool
	// Signal marks the kernel's frame for a signal handler. Its CFA may be on another stack.
	Signal bool
	// Gap is set if frames may be missing between this one and the next inner one.
	Gap bool
	// Anchored marks a frame of the function that Anchors names.
	Anchored bool
	// Unverified is set if the frame rests on a search of the stack, and may be left from a call that has returned.
	Unverified bool
	// Kept is set only if Anchors asks for it.
	Kept *Kept

	holdsAnchor bool
}

// Kept is the values of a frame's callee-saved registers.
type Kept struct {
	Values []Addr
	// All is false if some are not known.
	All bool

	numbers uint64 // a bit for the register of each value
	all     *Regs  // only for those of KeepInnermost
}

// Registers returns all that are known in one of the frames of [Anchors.KeepInnermost].
func (f *Frame) Registers() Regs {
	if f.Kept == nil || f.Kept.all == nil {
		return Regs{}
	}
	return *f.Kept.all
}

// Site returns the address to look the frame up by. A return address may
// already belong to the next line or function, so the call before it counts.
func (f *Frame) Site() Addr {
	if f.Interrupted || f.Signal || f.PC == 0 {
		return f.PC
	}
	return f.PC - 1
}

// A Stack is the result of unwinding.
type Stack struct {
	// Frames is innermost first.
	Frames []Frame
	// Complete is set if the last frame is the thread's first, or the running greenlet's.
	Complete bool
	// WantsRegisters is set if a register that was not given would have spared a guess.
	WantsRegisters bool
	// Host is set if Frames are a greenlet's. It is what lies above them: the thread's own
	// outermost frames, and then leftovers of other greenlets. None of them is a caller.
	Host *Stack
	// Switching is set if the thread is between two greenlets, so that its Python frames may be the other one's.
	Switching bool
}

// Anchors are outside knowledge that lets unwinding resume after damage.
type Anchors struct {
	// Addrs each lie in a different frame of Function, innermost first.
	Addrs []Addr
	// Function is as [Space.FunctionAt] returns it.
	Function Ranges
	// KeepRegisters asks for [Frame.Kept].
	KeepRegisters bool
	// KeepInnermost asks for it for that many frames, anchored or not.
	KeepInnermost int
	// Buffer is memory that the thread's system call reads or fills. No live frame ends inside it.
	Buffer Range
	// SkipHost leaves [Stack.Host] empty, which saves searching leftovers.
	SkipHost bool
}

// An Unwinder walks stacks, and remembers what it learns about code. It reads
// a stack only through the Memory that it is given. It is not safe for concurrent use.
type Unwinder struct {
	space       *Space
	layout      *layout
	machine     machine
	abi         abi
	sites       map[Addr]*site
	links       map[link]bool
	sureLinks   map[link]bool
	handWritten []handWritten
	// codeMask takes the pointer authentication code off a return address.
	codeMask Addr
}

// NewUnwinder returns an unwinder for the code in space.
func NewUnwinder(space *Space) *Unwinder {
	return &Unwinder{space: space, machine: space.machine, abi: space.machine.abi()}
}

// A position is a frame's registers, before its extent is known.
type position struct {
	regs        Regs
	pc, sp      Addr
	interrupted bool
	method      Method
	gap         bool
	unverified  bool
}

func (p *position) site() Addr {
	if p.interrupted {
		return p.pc
	}
	return p.pc - 1
}

// A walk is the unwinding of one stack.
type walk struct {
	*Unwinder
	mem      Memory
	anchors  Anchors // those not yet passed
	stack    Stack
	searched int
	// isHost is set for the walk that goes on above a greenlet.
	isHost bool
	// unread is the function of a frame whose upper end has not been found, and beyondUnread the index of the frame after it.
	unread       Range
	beyondUnread int
}

// Unwind walks the stack that regs point at, and appends its frames to frames[:0].
// It never fails: damage leaves a marked gap or an incomplete stack.
func (u *Unwinder) Unwind(regs Regs, mem Memory, anchors Anchors, frames []Frame) Stack {
	u.refresh()
	if len(anchors.Function) == 0 {
		anchors.Addrs = nil // no frame could be recognised as theirs
	}
	w := walk{Unwinder: u, mem: mem, anchors: anchors, stack: Stack{Frames: frames[:0]}}
	pc, hasPC := regs.Get(u.abi.pc)
	sp, hasSP := regs.Get(u.abi.sp)
	if hasPC && hasSP {
		w.run(&position{regs: regs, pc: pc, sp: sp, interrupted: true, method: ByRegisters})
	}
	w.verify(len(anchors.Addrs) > 0)
	return w.stack
}

// refresh forgets what is known of code, if other code is mapped now.
func (u *Unwinder) refresh() {
	if current := u.space.layout.Load(); current != u.layout {
		if u.layout == nil || !slices.Equal(u.layout.code, current.code) {
			u.sites = map[Addr]*site{}
			u.links = map[link]bool{}
			u.sureLinks = map[link]bool{}
			u.handWritten = nil
		}
		u.layout = current
		u.codeMask = ^Addr(0)
		// Pointer authentication uses the bits above the highest mapping; mask them.
		if last := len(current.mappings) - 1; last >= 0 && u.abi.link != 0 {
			u.codeMask = 1<<bits.Len64(uint64(current.mappings[last].End-1)) - 1
		}
	}
}

func (w *walk) run(at *position) {
	caller := &position{}
	for descents := 0; len(w.stack.Frames) < MaxFrames && descents < maxDescents; at, caller = caller, at {
		s := w.site(at.site())
		result := w.step(s, at, caller)
		if !result.found && !result.outermost {
			// A leaf's return address may be in the link register alone.
			_, hasLink := at.regs.Get(w.abi.link)
			w.stack.WantsRegisters = w.stack.WantsRegisters || w.abi.link != 0 && at.method == ByRegisters && !hasLink
			result = w.searchBase(s, at, caller, result)
		}
		if s.rules == nil && !result.found && !result.outermost {
			result = w.stepToFirst(at, caller)
		}
		frame := w.record(s, at, result)
		if result.outermost {
			w.stack.Complete = true
			return
		}
		if w.endsAtGreenlet(s.greenlet, result, caller) {
			return
		}
		if w.unread != (Range{}) {
			w.dropLeftovers(s, result, caller)
		}
		if !result.found && !w.resume(s, frame, caller) {
			return
		}
		if caller.sp <= at.sp {
			descents++
		}
	}
}

func (w *walk) record(s *site, at *position, result outcome) *Frame {
	frame := Frame{
		PC: at.pc, SP: at.sp, CFA: result.cfa, Function: s.function.Start, Module: s.module, Method: at.method,
		Interrupted: at.interrupted, Signal: result.signal, Gap: at.gap, Unverified: at.unverified,
		Anchored: w.anchors.Function.Contains(s.addr),
	}
	if frame.Anchored && w.anchors.KeepRegisters || len(w.stack.Frames) < w.anchors.KeepInnermost {
		frame.Kept = at.regs.kept(w.abi.calleeSaved)
	}
	if len(w.stack.Frames) < w.anchors.KeepInnermost {
		frame.Kept.all = new(at.regs)
	}
	for !frame.Signal && len(w.anchors.Addrs) > 0 && (Range{frame.SP, frame.CFA}).Contains(w.anchors.Addrs[0]) {
		w.anchors.Addrs = w.anchors.Addrs[1:]
		frame.holdsAnchor = true
	}
	w.stack.Frames = append(w.stack.Frames, frame)
	return &w.stack.Frames[len(w.stack.Frames)-1]
}
