package waits

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

func (w *reader) readTasks(read []cpython.Task, tasks []*report.Task) {
	for i, task := range tasks {
		each := &waiter{frames: read[i].Frames, task: task}
		w.refine(each, w.threads[0].TID)
		switch {
		case each.wait != nil:
		case read[i].Greenlet:
			each.wait = w.greenletWait(&read[i])
		case read[i].Future != 0 || len(task.Awaits) > 0:
			w.awaitFutures(each, &read[i])
		}
		task.Wait = each.wait
		w.waiters = append(w.waiters, each)
	}
}

// awaitFutures is for a task that no library's function explains. If it awaits only tasks, it gets no wait.
func (w *reader) awaitFutures(each *waiter, task *cpython.Task) {
	innermost := &task.Frames[0]
	futures := w.objects.Follow(task.Future, "_children.*")
	timed := false
	for i := range task.Frames {
		timed = timed || w.number(&task.Frames[i], w.factsOf(task.Frames[i].Code).timeout) > 0
	}
	switch {
	case innermost.Code.Name == "_wait" && !w.factsOf(innermost.Code).own:
		futures = w.objects.InFrame(innermost, "fs.*")
		each.anyFuture = w.isForFirst(innermost)
	case len(futures) > 0:
	case len(task.Awaits) > 0:
		futures = task.Awaits
	default:
		futures = []native.Addr{task.Future}
	}
	if timed || each.anyFuture || len(futures) > len(task.Awaits) {
		each.wait = &report.Wait{Kind: report.OnFuture, Timed: timed}
		each.futures = futures
	}
}

// greenletWait is for gevent's semaphores, which are compiled, and so have no frame. One that is on the value stack
// counts if it has the greenlet among those that it will wake.
func (w *reader) greenletWait(task *cpython.Task) *report.Wait {
	innermost := &task.Frames[0]
	for _, word := range w.objects.Stack(innermost) {
		if w.objects.Class(word) == "method" || w.objects.Class(word) == "builtin_function_or_method" {
			word = first(w.objects.Follow(word, "*"))
		}
		if !w.objects.Is(word, "Semaphore") {
			continue
		}
		for _, links := range w.objects.Follow(word, "@") {
			if w.objects.Class(links) == "list" && slices.Contains(w.objects.Follow(links, "*.*"), task.Addr) {
				return &report.Wait{
					Kind: report.OnSemaphore, Address: report.Addr(word), Lock: report.LockID{Offset: report.Addr(word)},
					// A call's time-out cannot be seen, but a with statement has none.
					Timed: w.objects.Mentions(innermost, "acquire") && w.objects.HasConstant(innermost, "timeout"),
				}
			}
		}
	}
	return nil
}
