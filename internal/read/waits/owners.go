package waits

import (
	"strings"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// threadWithID returns the living thread that knows itself by an id, or 0. It need not have been read.
func (w *reader) threadWithID(id int) int {
	if w.tidByID == nil {
		w.tidByID = map[int]int{}
		tids, _ := w.process.Target.Threads()
		for _, tid := range tids {
			w.tidByID[w.process.Target.Identify(tid)] = tid
		}
		for _, c := range w.captured {
			if c.State == native.Exited {
				delete(w.tidByID, c.InnerID)
			}
		}
	}
	return w.tidByID[id]
}

// threadWithIdent says that a thread is gone only if its control block is, or says so.
func (w *reader) threadWithIdent(ident native.Addr) (tid int, gone bool) {
	if w.tidByIdent == nil {
		w.tidByIdent = map[native.Addr]int{}
		for _, c := range w.captured {
			w.tidByIdent[c.Ident] = c.TID
		}
	}
	tid = w.tidByIdent[ident]
	if tid != 0 {
		return tid, false
	}
	if id, recorded := w.process.Info.Arch.RecordedID(w.mem, ident); recorded {
		return w.threadWithID(id), w.threadWithID(id) == 0
	}
	mapping, _ := w.process.Space.MappingFrom(ident)
	return 0, !mapping.Contains(ident) && !w.SomeThreads
}

// lockID tells a multiprocessing lock by its place in the file that the processes share.
func (w *reader) lockID(lock native.Addr) report.LockID {
	if m, _ := w.process.Space.MappingFrom(lock); m.Contains(lock) && m.Inode != 0 && strings.HasPrefix(m.Path, "/dev/shm/") {
		return report.LockID{Device: m.Device, Inode: m.Inode, Offset: report.Addr(m.Offset + uint64(lock-m.Start))}
	}
	return report.LockID{Offset: report.Addr(lock)}
}
