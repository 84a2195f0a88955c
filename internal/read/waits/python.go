package waits

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// libraryWait is for the standard library's waits, which are known by their innermost Python frames.
func (w *reader) libraryWait(c *capture.Thread, t *report.Thread) *report.Wait {
	for _, frame := range slices.Backward(t.Frames) {
		if frame.Kind == report.Python {
			break
		} else if frame.Role == "" && frame.Module != "" {
			return nil
		}
	}
	for _, chain := range c.Chains {
		if wait, found := w.python.WaitInLibrary(w.mem, chain); found {
			return w.pythonWait(wait)
		}
	}
	return nil
}

func (w *reader) objectWait(f futex, c *capture.Thread, t *report.Thread) *report.Wait {
	caller := len(t.Frames) - len(libcFrames(t.Frames)) - 1
	if w.python == nil || caller < 0 || t.Frames[caller].Role != report.Interpreter || len(c.Stack.Frames) == 0 {
		return nil
	}
	// From 3.13 a waiter sleeps on its own stack, just after the address of what it waits for.
	lock := f.addr
	sp := c.Stack.Frames[0].SP
	parked := w.python.ParksOnStack() && f.isOnStackOf(c)
	if parked {
		lock, _ = native.ReadPointer(w.mem, f.addr-8)
	}
	wait, cached := w.locks[lock]
	if !cached {
		var chain cpython.Chain
		if len(c.Chains) > 0 {
			chain = c.Chains[0]
		}
		wait, _ = w.python.WaitOnObject(w.mem, chain, native.Range{Start: sp, End: c.Top}, lock)
		w.locks[lock] = wait
	}
	if wait.Kind != "" {
		return w.pythonWait(wait)
	}
	locksPyMutex := func(f report.Frame) bool { return known.LocksPyMutex(f.Function) }
	if parked && slices.ContainsFunc(t.Frames[max(caller-8, 0):], locksPyMutex) {
		return &report.Wait{Kind: report.OnPyMutex, Address: report.Addr(lock)}
	}
	return nil
}

func (w *reader) pythonWait(found cpython.Wait) *report.Wait {
	wait := &report.Wait{Kind: report.WaitKind(found.Kind), Name: found.Name, Address: report.Addr(found.Lock)}
	if found.Owner != 0 {
		var gone bool
		wait.OwnerTID, gone = w.threadWithIdent(found.Owner)
		wait.OwnerGone = gone && known.IsLock(wait)
	}
	if wait.Kind == report.OnLock || wait.Kind == report.OnProcessLock {
		wait.Lock = w.lockID(found.Lock)
	}
	return wait
}
