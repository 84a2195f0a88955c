package inspect

import (
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/cpython"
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
	f = futex{native.Addr(call.Args[0]), uint32(call.Args[2]), op == lockPI || op == lockPI2, call.Args[3] != 0, call.Args[1]&private != 0}
	return f, op == wait || op == waitBitset || f.inherits
}

// isOnStackOf reports whether the word lies in the innermost frames of the thread that sleeps on it.
func (f futex) isOnStackOf(c *capture) bool {
	const innermost = 1024
	return len(c.stack.Frames) > 0 && f.addr-c.stack.Frames[0].SP < innermost
}

func (w *waitReader) futexWait(c *capture, t *report.Thread) *report.Wait {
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
	if wait == nil && callsLibc(t.Frames, "pthread_cond_") {
		wait = &report.Wait{Kind: report.OnCondvar}
	}
	if wait != nil {
		wait.Timed = f.timed
	}
	return wait
}

func (w *waitReader) word(addr native.Addr) int {
	var raw [4]byte
	_ = w.mem.Read(addr, raw[:]) // what is not there names no thread
	return int(raw[0]) | int(raw[1])<<8 | int(raw[2])<<16 | int(raw[3])<<24
}

// pthreadWait reads glibc's own structures, and what little musl records. Other C libraries get the kind alone.
func (w *waitReader) pthreadWait(f futex, frames []report.Frame) *report.Wait {
	const idBits, mutexOwner, rwlockWriter, forReading, forWriting = 1<<30 - 1, 8, 24, 8, 12
	if len(frames) == 0 {
		return nil
	}
	library := path.Base(frames[len(frames)-1].Module)
	glibc := library == "libc.so.6" || strings.HasPrefix(library, "libc-2.") || strings.HasPrefix(library, "libpthread")
	wait, owner := &report.Wait{Kind: report.OnMutex, Address: report.Addr(f.addr)}, 0
	wordIsOwner := f.inherits || glibc && w.isRobustMutex(f) ||
		!glibc && callsLibc(frames, "pthread_mutex_") && w.isOwnedMuslMutex(f)
	joined, joins := 0, false
	if glibc && !f.private && f.value != 0 {
		joined, joins = w.info.Arch.Joined(w.mem, f.addr)
	}
	switch {
	case joins:
		wait, owner = &report.Wait{Kind: report.OnJoin}, joined
	case wordIsOwner:
		owner = w.word(f.addr) & idBits
	case callsLibc(frames, "pthread_mutex_"), glibc && !callsLibc(frames, "pthread_cond_") && w.isMutex(f, library):
		owner = w.word(f.addr + mutexOwner)
	case callsLibc(frames, "pthread_rwlock_"):
		// A writer that is next in line sleeps where the readers do, but waits for them, and they are not recorded.
		if wait.Kind = report.OnRWLock; !glibc {
			break
		}
		lock := f.addr - forReading
		if f.addr%8 != 0 {
			lock = f.addr - forWriting
		}
		wait.Address, owner = report.Addr(lock), w.word(lock+rwlockWriter)
	case callsLibc(frames, "pthread_") && callsLibc(frames, "join"):
		wait = &report.Wait{Kind: report.OnJoin}
	default:
		return nil
	}
	if (glibc || wordIsOwner) && owner > 0 {
		wait.OwnerTID = w.threadWithID(owner)
		// The owner of a shared lock may be in another process.
		wait.OwnerGone = wait.OwnerTID == 0 && wait.IsLock() && f.private && !w.mayBeInherited(owner, f)
	}
	return wait
}

// isMutex needs no symbols: a mutex with waiters holds 2, its depth, an owner, one user or more, and its kind.
func (w *waitReader) isMutex(f futex, library string) bool {
	const contended, ownerAt, usersAt, kindAt, kinds, largestID = 2, 8, 12, 16, 1 << 10, 1 << 22
	if f.value != contended || f.addr%8 != 0 || w.word(f.addr) != contended ||
		w.word(f.addr+usersAt) == 0 || w.word(f.addr+kindAt) >= kinds {
		return false
	}
	// Little else sleeps on a 2 in libpthread. In libc much does, so the owner must be alive, and no mere flag.
	owner := w.word(f.addr + ownerAt)
	if strings.HasPrefix(library, "libpthread") {
		return owner > 0 && owner <= largestID
	}
	return owner > contended && w.threadWithID(owner) != 0
}

// isRobustMutex needs no symbols: its word is its owner's id and a flag for waiters, and its kind says that it is robust.
func (w *waitReader) isRobustMutex(f futex) bool {
	const hasWaiters, ownerAt, kindAt, robust, kinds = 1 << 31, 8, 16, 1 << 4, 1 << 10
	kind := w.word(f.addr + kindAt)
	return !f.private && int(f.value) == hasWaiters|w.word(f.addr+ownerAt) && kind&robust != 0 && kind < kinds
}

// mayBeInherited is for a lock that was held across a fork by the thread that made it, which lives on under a new id.
func (w *waitReader) mayBeInherited(owner int, f futex) bool {
	main := w.captures[0]
	return w.info.Forked && owner == w.info.Parent && (main.TID != w.info.PID || main.Syscall == nil || native.Addr(main.Syscall.Args[0]) != f.addr)
}

// libraryWait is for the standard library's waits, which are known by their innermost Python frames.
func (w *waitReader) libraryWait(c *capture, t *report.Thread) *report.Wait {
	for _, frame := range slices.Backward(t.Frames) {
		if frame.Kind == report.Python {
			break
		} else if frame.Role == "" && frame.Module != "" {
			return nil
		}
	}
	for _, chain := range c.chains {
		if wait, found := w.python.runtime.WaitInLibrary(w.mem, chain); found {
			return w.pythonWait(wait)
		}
	}
	return nil
}

func (w *waitReader) objectWait(f futex, c *capture, t *report.Thread) *report.Wait {
	caller := len(t.Frames) - len(libcFrames(t.Frames)) - 1
	if !w.python.readable || caller < 0 || t.Frames[caller].Role != report.Interpreter || len(c.stack.Frames) == 0 {
		return nil
	}
	// From 3.13 a waiter sleeps on its own stack, just after the address of what it waits for.
	lock, sp := f.addr, c.stack.Frames[0].SP
	parked := w.python.runtime.Version.AtLeast(3, 13) && f.isOnStackOf(c)
	if parked {
		lock, _ = native.ReadPointer(w.mem, f.addr-8)
	}
	wait, known := w.objects[lock]
	if !known {
		var chain cpython.Chain
		if len(c.chains) > 0 {
			chain = c.chains[0]
		}
		wait, _ = w.python.runtime.WaitOnObject(w.mem, chain, native.Range{Start: sp, End: c.top}, lock)
		w.objects[lock] = wait
	}
	if wait.Kind != "" {
		return w.pythonWait(wait)
	}
	if parked && slices.ContainsFunc(t.Frames[max(caller-8, 0):], func(f report.Frame) bool { return strings.Contains(f.Function, "PyMutex_") }) {
		return &report.Wait{Kind: report.OnPyMutex, Address: report.Addr(lock)}
	}
	return nil
}

func (w *waitReader) pythonWait(found cpython.Wait) *report.Wait {
	wait := &report.Wait{Kind: report.WaitKind(found.Kind), Name: found.Name, Address: report.Addr(found.Lock)}
	if found.Owner != 0 {
		var gone bool
		wait.OwnerTID, gone = w.threadWithIdent(found.Owner)
		wait.OwnerGone = gone && wait.IsLock()
	}
	if wait.Kind == report.OnLock || wait.Kind == report.OnProcessLock {
		wait.Lock = w.lockID(found.Lock)
	}
	return wait
}
