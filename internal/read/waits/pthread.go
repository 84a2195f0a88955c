package waits

import (
	"encoding/binary"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// The layout of glibc's pthread_mutex_t, which begins with its futex.
const (
	mutexOwnerAt = 8
	mutexUsersAt = 12
	mutexKindAt  = 16
	// mutexKinds is above every valid kind.
	mutexKinds = 1 << 10
)

// The bits of a futex whose word names its owner.
const (
	futexOwnerBits  = 1<<30 - 1
	futexHasWaiters = 1 << 31
)

// word reads 32 bits. What cannot be read is 0, which names no thread.
func (r *reader) word(addr native.Addr) int {
	var raw [4]byte
	_ = r.mem.Read(addr, raw[:])
	return int(binary.LittleEndian.Uint32(raw[:]))
}

// pthreadWait reads glibc's own structures, and what little musl records. Other C libraries get the kind alone.
func (r *reader) pthreadWait(f futex, frames []report.Frame) *report.Wait {
	if len(frames) == 0 {
		return nil
	}
	library := known.LibraryOf(frames[len(frames)-1].Module)
	if library.HasGlibcLocks() {
		return r.glibcWait(f, frames, library)
	}
	locksMutex := callsLibc(frames, known.PthreadMutex)
	switch {
	case f.inherits, locksMutex && r.isOwnedMuslMutex(f):
		return r.ownedWait(report.OnMutex, f.addr, r.word(f.addr)&futexOwnerBits, f)
	case locksMutex:
		return &report.Wait{Kind: report.OnMutex, Address: report.Addr(f.addr)}
	case callsLibc(frames, known.PthreadRWLock):
		return &report.Wait{Kind: report.OnRWLock, Address: report.Addr(f.addr)}
	}
	return joinByName(frames)
}

func (r *reader) glibcWait(f futex, frames []report.Frame, library known.Library) *report.Wait {
	if !f.private && f.value != 0 {
		if joined, joins := r.process.Info.Arch.Joined(r.mem, f.addr); joins {
			return r.ownedWait(report.OnJoin, 0, joined, f)
		}
	}
	switch {
	case f.inherits, r.isRobustMutex(f):
		return r.ownedWait(report.OnMutex, f.addr, r.word(f.addr)&futexOwnerBits, f)
	case callsLibc(frames, known.PthreadMutex), !callsLibc(frames, known.PthreadCond) && r.isMutex(f, library):
		return r.ownedWait(report.OnMutex, f.addr, r.word(f.addr+mutexOwnerAt), f)
	case callsLibc(frames, known.PthreadRWLock):
		return r.rwlockWait(f)
	}
	return joinByName(frames)
}

func joinByName(frames []report.Frame) *report.Wait {
	if callsLibc(frames, known.Pthread) && callsLibc(frames, known.Join) {
		return &report.Wait{Kind: report.OnJoin}
	}
	return nil
}

// rwlockWait can name only a writer, as readers are not recorded. A writer that is next in line sleeps where the
// readers do.
func (r *reader) rwlockWait(f futex) *report.Wait {
	const (
		readersFutexAt = 8
		writersFutexAt = 12
		writerAt       = 24
	)
	lock := f.addr - readersFutexAt
	if f.addr%8 != 0 {
		lock = f.addr - writersFutexAt
	}
	return r.ownedWait(report.OnRWLock, lock, r.word(lock+writerAt), f)
}

// ownedWait takes the id by which the owner knows itself, or 0.
func (r *reader) ownedWait(kind report.WaitKind, lock native.Addr, owner int, f futex) *report.Wait {
	wait := &report.Wait{Kind: kind, Address: report.Addr(lock)}
	if owner <= 0 {
		return wait
	}
	wait.OwnerTID = r.threadWithID(owner)
	// The owner of a shared lock may be in another process.
	isPrivateLock := known.IsLock(wait) && f.private
	wait.OwnerGone = wait.OwnerTID == 0 && isPrivateLock && !r.mayBeInherited(owner, f)
	return wait
}

// isMutex needs no symbols: a mutex with waiters holds 2, its depth, an owner, one user or more, and its kind.
func (r *reader) isMutex(f futex, library known.Library) bool {
	const (
		contended = 2
		largestID = 1 << 22
	)
	if f.value != contended || f.addr%8 != 0 || r.word(f.addr) != contended {
		return false
	}
	if r.word(f.addr+mutexUsersAt) == 0 || r.word(f.addr+mutexKindAt) >= mutexKinds {
		return false
	}
	// Little else sleeps on a 2 in libpthread. In libc much does, so the owner must be alive, and no mere flag.
	owner := r.word(f.addr + mutexOwnerAt)
	if library == known.Libpthread {
		return owner > 0 && owner <= largestID
	}
	return owner > contended && r.threadWithID(owner) != 0
}

// isRobustMutex needs no symbols: the word is the owner's id and a flag for waiters, and the kind has the robust bit.
func (r *reader) isRobustMutex(f futex) bool {
	const robust = 1 << 4
	if f.private || int(f.value) != futexHasWaiters|r.word(f.addr+mutexOwnerAt) {
		return false
	}
	kind := r.word(f.addr + mutexKindAt)
	return kind&robust != 0 && kind < mutexKinds
}

// mayBeInherited reports whether a lock was held across a fork by the forking thread, which lives on as the main thread
// under a new id. If the main thread itself waits for the lock, it is not the owner.
func (r *reader) mayBeInherited(owner int, f futex) bool {
	info := r.process.Info
	if !info.Forked || owner != info.Parent {
		return false
	}
	main := r.threads[0].captured
	mainWaits := main.TID == info.PID && main.Syscall != nil && native.Addr(main.Syscall.Args[0]) == f.addr
	return !mainWaits
}
