package inspect

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// A capture is one reading of one thread.
type capture struct {
	native.Thread
	id     int // in its own pid namespace
	ident  native.Addr
	states []cpython.ThreadState
	chains []cpython.Chain
	gil    cpython.GIL
	stack  native.Stack
	merged merge.Stack
	top    native.Addr
	locals map[native.Addr][]report.Local // by frame
	// chainErr is damage in Python's frames, or a sign that they were read mid-change.
	chainErr error
	unsure   string
	// careful is set on a further attempt, which takes no short cut.
	careful bool
	// reassigned is set once its thread states have been chosen by its stack, not by their ids.
	reassigned bool
	// outrun is set if the thread ran on between its C stack and its Python frames.
	outrun bool
	// queuedForGIL is set if it is on the list of a GIL's condition variable, which only musl keeps.
	queuedForGIL bool
	// order counts the captures of a process as they are made.
	order int64
}

// torn reports whether Python's frames contradict themselves or the C stack.
func (c *capture) torn() bool { return c.chainErr != nil || c.merged.Doubt != "" || c.unsure != "" }

// lacksState reports whether a thread runs Python although no thread state was found for it.
func (c *capture) lacksState() bool {
	return c != nil && len(c.states) == 0 && slices.ContainsFunc(c.stack.Frames, func(f native.Frame) bool { return f.Anchored })
}

func (c *capture) uses(codes map[*cpython.Code]bool) bool {
	return c != nil && len(codes) > 0 && slices.ContainsFunc(c.merged.Entries, func(e merge.Entry) bool { return e.Python != nil && codes[e.Python.Code] })
}

func (c *capture) hasGap() bool {
	return len(c.stack.Frames) > 0 && !c.stack.Complete || slices.ContainsFunc(c.stack.Frames, func(f native.Frame) bool { return f.Gap })
}
