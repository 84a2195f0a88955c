package waits

import (
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// A futex is the arguments of one wait in that system call.
type futex struct {
	addr  native.Addr
	value uint32
	// inherits is set for priority inheritance, with which the futex's word names the owner.
	inherits       bool
	timed, private bool
}

func futexOf(call *native.Syscall) (f futex, waits bool) {
	// From linux/futex.h.
	const (
		wait        = 0
		lockPI      = 6
		waitBitset  = 9
		lockPI2     = 13
		commandMask = 0x7f
		privateFlag = 0x80
	)
	command := call.Args[1] & commandMask
	f = futex{
		addr:     native.Addr(call.Args[0]),
		value:    uint32(call.Args[2]),
		inherits: command == lockPI || command == lockPI2,
		timed:    call.Args[3] != 0,
		private:  call.Args[1]&privateFlag != 0,
	}
	return f, command == wait || command == waitBitset || f.inherits
}

// isOnStackOf reports whether the futex lies in the innermost frames of the thread that sleeps on it.
func (f futex) isOnStackOf(thread *capture.Thread) bool {
	const innermost = 1024
	return len(thread.Stack.Frames) > 0 && f.addr-thread.Stack.Frames[0].SP < innermost
}

func sleepsOnFutex(thread *capture.Thread) bool {
	call := thread.Syscall
	return call != nil && (call.Name == "futex" || call.Name == "restart_syscall")
}

func (r *reader) futexWait(each *waiter) *report.Wait {
	f, waits := futexOf(each.captured.Syscall)
	if !waits {
		return nil
	}
	wait := r.pthreadWait(f, each.thread.Frames)
	if wait == nil {
		wait = r.libraryWait(each)
	}
	if wait == nil {
		wait = r.objectWait(f, each)
	}
	if wait == nil {
		wait = &report.Wait{Kind: report.OnFutex, Address: report.Addr(f.addr)}
		if callsLibc(each.thread.Frames, known.PthreadCond) {
			wait.Kind = report.OnCondvar
		}
	}
	wait.Timed = f.timed
	// The kernel itself ends a join, through a futex that is not private.
	wait.Shared = !f.private && wait.Kind != report.OnJoin
	return wait
}
