package known

import (
	"strconv"

	"github.com/pystackx/pystackx/report"
)

var waitKinds = []struct {
	kind report.WaitKind
	lock bool
	// noun follows "waits for". If the wait has a name, named and that name do instead.
	noun, named string
}{
	{kind: report.OnGIL, lock: true, noun: "the GIL"},
	{kind: report.OnMutex, lock: true, noun: "a pthread mutex"},
	{kind: report.OnRWLock, lock: true, noun: "a pthread rwlock"},
	{kind: report.OnPyMutex, lock: true, noun: "a PyMutex"},
	{kind: report.OnLock, lock: true, noun: "a Lock"},
	{kind: report.OnRLock, lock: true, noun: "an RLock"},
	{kind: report.OnStreamLock, lock: true, noun: "a buffered file's lock"},
	{kind: report.OnProcessLock, lock: true, noun: "a multiprocessing lock"},
	{kind: report.OnImport, lock: true, noun: "the import lock", named: "the import lock of "},
	{kind: report.OnFileLock, lock: true, noun: "a file lock", named: "a lock on "},
	{kind: report.OnCondvar, noun: "a pthread condition variable"},
	{kind: report.OnSemaphore, noun: "a Semaphore"},
	{kind: report.OnCondition, noun: "a Condition"},
	{kind: report.OnEvent, noun: "an Event"},
	{kind: report.OnBarrier, noun: "a Barrier"},
	{kind: report.OnFuture, noun: "a Future"},
	{kind: report.OnQueue, noun: "a Queue", named: "Queue."},
	{kind: report.OnJoin, noun: "a thread to end"},
	{kind: report.OnChild, noun: "a child process"},
}

// IsLock reports whether the thing awaited is held by one thread and then passed on.
func IsLock(wait *report.Wait) bool {
	for _, row := range waitKinds {
		if row.kind == wait.Kind {
			return row.lock
		}
	}
	return false
}

// Awaited names the thing awaited, to follow "waits for".
func Awaited(wait *report.Wait) string {
	if wait.Kind == report.OnChild && wait.OwnerPID != 0 {
		return "child process " + strconv.Itoa(wait.OwnerPID)
	}
	for _, row := range waitKinds {
		switch {
		case row.kind != wait.Kind:
		case row.named != "" && wait.Name != "":
			return row.named + wait.Name
		default:
			return row.noun
		}
	}
	return "a " + string(wait.Kind)
}
