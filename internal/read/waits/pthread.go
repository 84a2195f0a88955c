package waits

import (
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

func (w *reader) word(addr native.Addr) int {
	var raw [4]byte
	_ = w.mem.Read(addr, raw[:]) // what is not there names no thread
	return int(raw[0]) | int(raw[1])<<8 | int(raw[2])<<16 | int(raw[3])<<24
}

// pthreadWait reads glibc's own structures, and what little musl records. Other C libraries get the kind alone.
func (w *reader) pthreadWait(f futex, frames []report.Frame) *report.Wait {
	const idBits, mutexOwner, rwlockWriter, forReading, forWriting = 1<<30 - 1, 8, 24, 8, 12
	if len(frames) == 0 {
		return nil
	}
	library := known.LibraryOf(frames[len(frames)-1].Module)
	glibc := library.HasGlibcLocks()
	wait := &report.Wait{Kind: report.OnMutex, Address: report.Addr(f.addr)}
	owner := 0
	wordIsOwner := f.inherits || glibc && w.isRobustMutex(f) ||
		!glibc && callsLibc(frames, known.PthreadMutex) && w.isOwnedMuslMutex(f)
	joined := 0
	joins := false
	if glibc && !f.private && f.value != 0 {
		joined, joins = w.process.Info.Arch.Joined(w.mem, f.addr)
	}
	switch {
	case joins:
		wait = &report.Wait{Kind: report.OnJoin}
		owner = joined
	case wordIsOwner:
		owner = w.word(f.addr) & idBits
	case callsLibc(frames, known.PthreadMutex), glibc && !callsLibc(frames, known.PthreadCond) && w.isMutex(f, library):
		owner = w.word(f.addr + mutexOwner)
	case callsLibc(frames, known.PthreadRWLock):
		// A writer that is next in line sleeps where the readers do, but waits for them, and they are not recorded.
		wait.Kind = report.OnRWLock
		if !glibc {
			break
		}
		lock := f.addr - forReading
		if f.addr%8 != 0 {
			lock = f.addr - forWriting
		}
		wait.Address = report.Addr(lock)
		owner = w.word(lock + rwlockWriter)
	case callsLibc(frames, known.Pthread) && callsLibc(frames, known.Join):
		wait = &report.Wait{Kind: report.OnJoin}
	default:
		return nil
	}
	if (glibc || wordIsOwner) && owner > 0 {
		wait.OwnerTID = w.threadWithID(owner)
		// The owner of a shared lock may be in another process.
		wait.OwnerGone = wait.OwnerTID == 0 && known.IsLock(wait) && f.private && !w.mayBeInherited(owner, f)
	}
	return wait
}

// isMutex needs no symbols: a mutex with waiters holds 2, its depth, an owner, one user or more, and its kind.
func (w *reader) isMutex(f futex, library known.Library) bool {
	const contended, ownerAt, usersAt, kindAt, kinds, largestID = 2, 8, 12, 16, 1 << 10, 1 << 22
	if f.value != contended || f.addr%8 != 0 || w.word(f.addr) != contended ||
		w.word(f.addr+usersAt) == 0 || w.word(f.addr+kindAt) >= kinds {
		return false
	}
	// Little else sleeps on a 2 in libpthread. In libc much does, so the owner must be alive, and no mere flag.
	owner := w.word(f.addr + ownerAt)
	if library == known.Libpthread {
		return owner > 0 && owner <= largestID
	}
	return owner > contended && w.threadWithID(owner) != 0
}

// isRobustMutex needs no symbols: its word is its owner's id and a flag for waiters, and its kind says that it is robust.
func (w *reader) isRobustMutex(f futex) bool {
	const hasWaiters, ownerAt, kindAt, robust, kinds = 1 << 31, 8, 16, 1 << 4, 1 << 10
	kind := w.word(f.addr + kindAt)
	return !f.private && int(f.value) == hasWaiters|w.word(f.addr+ownerAt) && kind&robust != 0 && kind < kinds
}

// mayBeInherited is for a lock that was held across a fork by the thread that made it, which lives on under a new id.
func (w *reader) mayBeInherited(owner int, f futex) bool {
	main := w.captured[0]
	info := w.process.Info
	return info.Forked && owner == info.Parent &&
		(main.TID != info.PID || main.Syscall == nil || native.Addr(main.Syscall.Args[0]) != f.addr)
}
