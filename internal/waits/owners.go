package waits

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/cpython"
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
	if tid = w.tidByIdent[ident]; tid != 0 {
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

// readHolds lists the with blocks of all threads, if any of them may explain a wait.
func (w *reader) readHolds() {
	wanted := func(t *report.Thread) bool { return t.Wait != nil && t.Wait.Lock != report.LockID{} }
	if w.python == nil || !w.AmongOthers && !slices.ContainsFunc(w.threads, wanted) {
		return
	}
	var chains []cpython.Chain
	var owners []*report.Thread
	for i, c := range w.captured {
		for _, chain := range c.Chains {
			chains, owners = append(chains, chain), append(owners, w.threads[i])
		}
	}
	for i, locks := range w.python.Held(w.mem, chains) {
		for _, lock := range locks {
			owners[i].Holds = append(owners[i].Holds, w.lockID(lock))
		}
	}
	w.markAbandoned()
}

// markAbandoned is for a plain Lock that every thread waits for, so that none is left to release
// it. Programs also park themselves that way, so it takes a fork or a with statement to call it a fault.
func (w *reader) markAbandoned() {
	first := w.threads[0].Wait
	for _, t := range w.threads {
		if t.Wait == nil || t.Wait.Kind != report.OnLock || t.Wait.Timed || t.Wait.Lock != first.Lock || slices.Contains(t.Holds, first.Lock) {
			return
		}
	}
	entersWith := false
	for _, frame := range w.threads[0].Frames {
		if frame.Kind == report.Python {
			entersWith = strings.HasPrefix(frame.Source, "with ")
		}
	}
	if tids, _ := w.process.Target.Threads(); len(tids) == len(w.threads) && (w.process.Info.Forked || entersWith) {
		for _, t := range w.threads {
			t.Wait.OwnerGone, t.Wait.Inferred = true, true
		}
	}
}
