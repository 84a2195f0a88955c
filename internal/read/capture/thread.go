package capture

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
)

// A Thread is one reading of one thread. Nothing changes it once it has been returned.
type Thread struct {
	native.Thread
	// InnerID is the thread's id in its own pid namespace.
	InnerID int
	// Ident is the thread's pthread_t, and Top the upper bound of its stack. Each is 0 if not known.
	Ident, Top native.Addr
	// States has several thread states only with subinterpreters. Chains has the Python frames of each state, and is
	// nil if the frames were dropped as torn.
	States []cpython.ThreadState
	Chains []cpython.Chain
	GIL    cpython.GIL
	Stack  native.Stack
	Merged merge.Stack
	// Locals is by the address of the Python frame.
	Locals map[native.Addr][]cpython.Local
	// Unsure says why Python frames may be missing or out of place.
	Unsure string
	// Order rises with each reading of the process.
	Order int64
	// RanOn is set if the Python frames were read some time after the C stack.
	RanOn bool
	// EverPaused is set if any attempt stopped the thread, which wakes a sleeper for a moment.
	EverPaused bool

	// stack is a copy, kept only if C variables are wanted.
	stack   []byte
	stackAt native.Addr
	// chainErr is damage in Python's frames, or a sign that they were read mid-change.
	chainErr error
	// careful is set on a further attempt, which takes no short cut.
	careful bool
	// reassigned is set once the thread states have been chosen by the C stack, not by their ids.
	reassigned bool
}

// Torn reports whether a thread's Python frames contradict themselves or the C stack.
func (t *Thread) Torn() bool { return t.chainErr != nil || t.Merged.Doubt != "" || t.Unsure != "" }

// lacksState reports whether a thread runs Python although no thread state was found for it.
func (t *Thread) lacksState() bool {
	return t != nil && len(t.States) == 0 && slices.ContainsFunc(t.Stack.Frames, isAnchored)
}

func isAnchored(f native.Frame) bool { return f.Anchored }

func (t *Thread) uses(codes map[*cpython.Code]bool) bool {
	return t != nil && len(codes) > 0 &&
		slices.ContainsFunc(t.Merged.Entries, func(e merge.Entry) bool { return e.Python != nil && codes[e.Python.Code] })
}

func (t *Thread) hasGap() bool {
	isCutShort := len(t.Stack.Frames) > 0 && !t.Stack.Complete
	return isCutShort || slices.ContainsFunc(t.Stack.Frames, func(f native.Frame) bool { return f.Gap })
}

// PC returns where a thread that is being held is, or 0.
func (p *Process) PC(tid int) (pc native.Addr) {
	_ = p.Target.Observe(tid, native.Gently, func(t native.Thread) {
		pc, _ = t.Regs.Get(pcRegister(p.Info.Arch))
	})
	return pc
}

// pcRegister is the number of the program counter, which comes last on both architectures.
func pcRegister(arch native.Arch) int { return len(arch.RegisterNames()) - 1 }
