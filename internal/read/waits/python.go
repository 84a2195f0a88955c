package waits

import (
	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// libraryWait is for the standard library's waits, which are known by their innermost Python frames.
func (r *reader) libraryWait(each *waiter) *report.Wait {
	inExtension := func(site *report.Site) bool { return site.Role == "" && site.Module != "" }
	if hasSite(belowPython(each.thread.Frames), inExtension) {
		return nil
	}
	for _, chain := range each.captured.Chains {
		if wait, found := r.python.WaitInLibrary(r.mem, chain); found {
			return r.pythonWait(wait)
		}
		if len(chain.Frames) == 0 {
			continue
		}
		for _, row := range r.functionOf(each, &chain.Frames[0]).Waiters {
			if row.Parks {
				return &report.Wait{Kind: row.Kind}
			}
		}
	}
	return nil
}

// objectWait is for the interpreter's built-in locks and queues.
func (r *reader) objectWait(f futex, each *waiter) *report.Wait {
	frames := each.thread.Frames
	caller := len(frames) - len(libcFrames(frames)) - 1
	calledByInterpreter := caller >= 0 && frames[caller].Role == report.Interpreter
	if r.python == nil || !calledByInterpreter || len(each.captured.Stack.Frames) == 0 {
		return nil
	}
	// From 3.13 a waiter sleeps on its own stack, just after the address of what it waits for.
	lock := f.addr
	parked := r.python.ParksOnStack() && f.isOnStackOf(each.captured)
	if parked {
		lock, _ = native.ReadPointer(r.mem, f.addr-8)
	}
	if wait := r.waitOnObject(each.captured, lock); wait.Kind != "" {
		return r.pythonWait(wait)
	}
	const nearby = 8
	if parked && hasFunction(frames[max(caller-nearby, 0):], known.LocksPyMutex) {
		return &report.Wait{Kind: report.OnPyMutex, Address: report.Addr(lock)}
	}
	return nil
}

// waitOnObject searches for a lock's object only once, however many threads wait for it.
func (r *reader) waitOnObject(thread *capture.Thread, lock native.Addr) cpython.Wait {
	if wait, seen := r.locks[lock]; seen {
		return wait
	}
	var chain cpython.Chain
	if len(thread.Chains) > 0 {
		chain = thread.Chains[0]
	}
	stack := native.Range{Start: thread.Stack.Frames[0].SP, End: thread.Top}
	r.locks[lock], _ = r.python.WaitOnObject(r.mem, chain, stack, lock)
	return r.locks[lock]
}

func (r *reader) pythonWait(found cpython.Wait) *report.Wait {
	wait := &report.Wait{Kind: report.WaitKind(found.Kind), Name: found.Name, Address: report.Addr(found.Lock)}
	if found.Owner != 0 {
		tid, gone := r.threadWithIdent(found.Owner)
		wait.OwnerTID = tid
		wait.OwnerGone = gone && known.IsLock(wait)
	}
	if wait.Kind == report.OnLock || wait.Kind == report.OnProcessLock {
		wait.Lock = r.lockID(found.Lock)
	}
	return wait
}
