package waits

import (
	"cmp"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// readOtherEnds finds the processes behind the threads' waits. A search of them takes time, so it is made only for a
// wait that has lasted.
func (w *reader) readOtherEnds() {
	const mostSearches = 8
	if w.Descriptors == nil {
		return
	}
	searches := 0
	for _, each := range w.waiters[:len(w.threads)] {
		t := each.thread
		wait := each.wait
		if wait == nil {
			continue
		}
		search := t.AsleepSeconds >= known.Long && searches < mostSearches
		switch {
		case wait.Kind == report.OnChild && wait.OwnerPID != 0 && !wait.Timed:
			wait.BlockedWriter = w.Descriptors.WriterBehindChild(t.TID, wait.OwnerPID)
		case wait.Kind == report.OnFileLock && wait.OwnerPID != 0:
			if holder := w.Descriptors.Describe(wait.OwnerPID); holder.PID != 0 {
				wait.Others = []report.Other{holder}
			}
		case wait.Kind == report.OnProcessLock && wait.Lock.Inode != 0 && search && !w.servesIdly(each):
			wait.Others = w.Descriptors.Sharers(wait.Lock)
			searches = searches + 1
		case wait.Kind == report.OnPipe && w.pipeReaders[t.TID]:
			if t.Syscall != "poll" && t.Syscall != "ppoll" {
				wait.BlockedWriter = w.Descriptors.WriterBehindPipe(t.TID, wait.Name)
			}
			// Standard input is the parent's business, which it shows when it waits for this process.
			_, input := w.Descriptors.File(t.TID, 0)
			if search && !w.servesIdly(each) && (wait.Name != input || w.AmongOthers) {
				w.readWriters(each, wait.Name == input)
				searches++
			}
		}
		if search && !w.servesIdly(each) && slices.ContainsFunc(t.Frames,
			func(f report.Frame) bool { return known.AwaitsWorker(f.Site) }) {
			w.readDeadWorker(wait)
			searches++
		}
	}
	for _, each := range w.waiters[len(w.threads):] {
		if each.wait == nil || each.wait.Kind != report.OnPipe || searches >= mostSearches {
			continue
		}
		if slices.ContainsFunc(w.threads, func(t *report.Thread) bool { return t.TID == each.task.TID && t.AsleepSeconds >= known.Long }) {
			_, input := w.Descriptors.File(each.task.TID, 0)
			w.readWriters(each, each.wait.Name == input)
			searches++
		}
	}
}

// readDeadWorker takes a worker that has merely finished to matter only if it was the last.
func (w *reader) readDeadWorker(wait *report.Wait) {
	living, zombie, failed := w.Descriptors.Children()
	if wait.Kind != report.OnPipe && wait.Kind != report.OnProcessLock && zombie != 0 {
		wait.Others = living
	}
	if failed || len(living) == 0 {
		wait.ExitedPID = zombie
	}
}

// servesIdly is true of a library's own thread.
func (w *reader) servesIdly(each *waiter) bool {
	return each.thread.TID != w.process.Info.PID &&
		!slices.ContainsFunc(each.frames, func(f cpython.Frame) bool { return w.factsOf(f.Code).own })
}

func (w *reader) readWriters(each *waiter, isInput bool) {
	wait := each.wait
	writers := w.Descriptors.Writers(wait.Name)
	wait.Others = writers
	if isInput {
		for i := range writers {
			writers[i].Stray = false
		}
		return
	}
	// With a living child that has the pipe, a zombie may be any other, unless the frames name it.
	if !slices.ContainsFunc(writers, func(o report.Other) bool { return o.Descendant }) {
		_, wait.ExitedPID, _ = w.Descriptors.Children()
	}
	for i := range each.frames {
		if f := &each.frames[i]; known.Communicates(f.Code.File, f.Code.Name) {
			id := int(w.number(f, "self.pid"))
			if pid := w.Descriptors.Child(id); id > 0 && w.Descriptors.Describe(pid).PID == 0 {
				wait.ExitedPID = cmp.Or(pid, id)
			} else {
				wait.ExitedPID = 0
			}
		}
	}
}
