package waits

import (
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// mostSearches bounds the waits for which other processes are searched, as each search takes time.
const mostSearches = 8

// readOtherEnds finds the processes behind the waits.
func (r *reader) readOtherEnds() {
	if r.Descriptors == nil {
		return
	}
	searches := 0
	lasted := map[int]bool{}
	for _, each := range r.threads {
		lasted[each.thread.TID] = each.thread.AsleepSeconds >= known.Long
		if each.thread.Wait == nil {
			continue
		}
		r.readDirectEnd(each)
		if lasted[each.thread.TID] && searches < mostSearches && !r.servesIdly(each) {
			searches += r.searchOtherEnds(each)
		}
	}
	for _, each := range r.tasks {
		task := each.task
		onPipe := task.Wait != nil && task.Wait.Kind == report.OnPipe
		if onPipe && lasted[task.TID] && searches < mostSearches {
			r.readWriters(each, r.isInput(task.TID, task.Wait))
			searches++
		}
	}
}

// readDirectEnd looks only at the processes that a thread's wait names, and at the thread's children.
func (r *reader) readDirectEnd(each *waiter) {
	thread := each.thread
	wait := thread.Wait
	switch wait.Kind {
	case report.OnChild:
		if wait.OwnerPID != 0 && !wait.Timed {
			wait.BlockedWriter = r.Descriptors.WriterBehindChild(thread.TID, wait.OwnerPID)
		}
	case report.OnFileLock:
		if wait.OwnerPID == 0 {
			return
		}
		if holder := r.Descriptors.Describe(wait.OwnerPID); holder.PID != 0 {
			wait.Others = []report.Other{holder}
		}
	case report.OnPipe:
		polls := thread.Syscall == "poll" || thread.Syscall == "ppoll"
		if each.reads && !polls {
			wait.BlockedWriter = r.Descriptors.WriterBehindPipe(thread.TID, wait.Name)
		}
	}
}

// searchOtherEnds looks through other processes, and returns how many searches it has made.
func (r *reader) searchOtherEnds(each *waiter) (searches int) {
	wait := each.thread.Wait
	switch {
	case wait.Kind == report.OnProcessLock && wait.Lock.Inode != 0:
		wait.Others = r.Descriptors.Sharers(wait.Lock)
		searches++
	case wait.Kind == report.OnPipe && each.reads:
		// Standard input is the parent's business, which shows when the parent waits for this process.
		if isInput := r.isInput(each.thread.TID, wait); !isInput || r.AmongOthers {
			r.readWriters(each, isInput)
			searches++
		}
	}
	if r.awaitsWorker(each) {
		r.readDeadWorker(wait)
		searches++
	}
	return searches
}

func (r *reader) awaitsWorker(each *waiter) bool {
	for frame := range each.allFrames() {
		if r.functionOf(each, frame).AwaitsWorker {
			return true
		}
	}
	return false
}

// isInput reports whether a wait is for standard input.
func (r *reader) isInput(tid int, wait *report.Wait) bool {
	_, input := r.Descriptors.File(tid, 0)
	return wait.Name == input
}

// servesIdly reports whether a thread is a library's own, and runs none of the program's code.
func (r *reader) servesIdly(each *waiter) bool {
	for frame := range each.allFrames() {
		if r.functionOf(each, frame).own {
			return false
		}
	}
	return each.thread.TID != r.process.Info.PID
}

func (r *reader) readWriters(each *waiter, isInput bool) {
	wait := each.wait()
	wait.Others = r.Descriptors.Writers(wait.Name)
	if isInput {
		for i := range wait.Others {
			wait.Others[i].Stray = false
		}
		return
	}
	if pid, communicates := r.exitedChildOf(each); communicates {
		wait.ExitedPID = pid
		return
	}
	// If a living child has the pipe, a zombie may have nothing to do with the wait.
	if !slices.ContainsFunc(wait.Others, func(writer report.Other) bool { return writer.Descendant }) {
		_, wait.ExitedPID, _ = r.Descriptors.Children()
	}
}
