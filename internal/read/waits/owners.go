package waits

import (
	"slices"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// threadWithID returns the living thread that knows itself by an id, or 0. That thread need not have been read.
func (r *reader) threadWithID(id int) int {
	if r.tidByID == nil {
		r.tidByID = map[int]int{}
		tids, _ := r.process.Target.Threads()
		for _, tid := range tids {
			r.tidByID[r.process.Target.Identify(tid)] = tid
		}
		for _, each := range r.threads {
			if each.captured.State == native.Exited {
				delete(r.tidByID, each.captured.InnerID)
			}
		}
	}
	return r.tidByID[id]
}

// threadWithIdent takes a thread for gone only if its control block says so, or is no longer mapped.
func (r *reader) threadWithIdent(ident native.Addr) (tid int, gone bool) {
	if r.tidByIdent == nil {
		r.tidByIdent = map[native.Addr]int{}
		for _, each := range r.threads {
			r.tidByIdent[each.captured.Ident] = each.captured.TID
		}
	}
	if tid := r.tidByIdent[ident]; tid != 0 {
		return tid, false
	}
	if id, recorded := r.process.Info.Arch.RecordedID(r.mem, ident); recorded {
		tid = r.threadWithID(id)
		return tid, tid == 0
	}
	mapping, _ := r.process.Space.MappingFrom(ident)
	return 0, !mapping.Contains(ident) && !r.SomeThreads
}

// threadAmong returns the first thread that has one of some idents, or nil.
func (r *reader) threadAmong(idents ...native.Addr) *waiter {
	for _, each := range r.threads {
		if ident := each.captured.Ident; ident != 0 && slices.Contains(idents, ident) {
			return each
		}
	}
	return nil
}

// threadNamedBy returns the thread whose ident is an attribute of an object, or nil.
func (r *reader) threadNamedBy(object native.Addr, attribute string) *waiter {
	ident, _ := r.objects.Number(r.follow(object, attribute))
	return r.threadAmong(native.Addr(max(ident, 0)))
}

// lockID tells a multiprocessing lock by its place in the file that the processes share.
func (r *reader) lockID(lock native.Addr) report.LockID {
	mapping, _ := r.process.Space.MappingFrom(lock)
	if !mapping.Contains(lock) || mapping.Inode == 0 || !isSharedMemory(mapping.Path) {
		return report.LockID{Offset: report.Addr(lock)}
	}
	inFile := mapping.Offset + uint64(lock-mapping.Start)
	return report.LockID{Device: mapping.Device, Inode: mapping.Inode, Offset: report.Addr(inFile)}
}
