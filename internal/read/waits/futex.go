package waits

import (
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// A futex is the arguments of one wait in that call.
type futex struct {
	addr           native.Addr
	value          uint32
	inherits       bool // priority, in which case the kernel knows the owner
	timed, private bool
}

func futexOf(call *native.Syscall) (f futex, waits bool) {
	const wait, lockPI, waitBitset, lockPI2, private, command = 0, 6, 9, 13, 0x80, 0x7f
	op := call.Args[1] & command
	f = futex{native.Addr(call.Args[0]), uint32(call.Args[2]), op == lockPI ||
		op == lockPI2, call.Args[3] != 0, call.Args[1]&private != 0}
	return f, op == wait || op == waitBitset || f.inherits
}

// isOnStackOf reports whether the word lies in the innermost frames of the thread that sleeps on it.
func (f futex) isOnStackOf(c *capture.Thread) bool {
	const innermost = 1024
	return len(c.Stack.Frames) > 0 && f.addr-c.Stack.Frames[0].SP < innermost
}

func (w *reader) futexWait(c *capture.Thread, t *report.Thread) *report.Wait {
	f, waits := futexOf(c.Syscall)
	if !waits {
		return nil
	}
	wait := w.pthreadWait(f, t.Frames)
	if wait == nil {
		wait = w.libraryWait(c, t)
	}
	if wait == nil {
		wait = w.objectWait(f, c, t)
	}
	if wait == nil && callsLibc(t.Frames, known.PthreadCond) {
		wait = &report.Wait{Kind: report.OnCondvar}
	}
	if wait == nil {
		wait = &report.Wait{Kind: report.OnFutex}
	}
	if wait.Address == 0 && (wait.Kind == report.OnFutex || wait.Kind == report.OnCondvar) {
		wait.Address = report.Addr(f.addr)
	}
	// The kernel itself ends a join, through a futex that is not private.
	wait.Timed = f.timed
	wait.Shared = !f.private && wait.Kind != report.OnJoin
	return wait
}
