package waits

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// greenletWait is for gevent's semaphores, which are compiled, and so have no frame. A semaphore on the value stack
// counts if the greenlet is among those that it will wake.
func (r *reader) greenletWait(task *cpython.Task) *report.Wait {
	innermost := &task.Frames[0]
	for _, object := range r.objects.Stack(innermost) {
		if class := r.objects.Class(object); class == "method" || class == "builtin_function_or_method" {
			object = r.follow(object, "*")
		}
		if !r.objects.Is(object, "Semaphore") || !r.willWake(object, task.Addr) {
			continue
		}
		return &report.Wait{
			Kind:    report.OnSemaphore,
			Address: report.Addr(object),
			Lock:    report.LockID{Offset: report.Addr(object)},
			// A call's time-out cannot be seen, but a with statement has none.
			Timed: r.objects.Mentions(innermost, "acquire") && r.objects.HasConstant(innermost, "timeout"),
		}
	}
	return nil
}

func (r *reader) willWake(semaphore, greenlet native.Addr) bool {
	for _, links := range r.objects.Follow(semaphore, "@") {
		if r.objects.Class(links) == "list" && slices.Contains(r.objects.Follow(links, "*.*"), greenlet) {
			return true
		}
	}
	return false
}

// readHubs marks the threads that have a hub, and returns the thread if there is only one.
func (r *reader) readHubs(tasks []cpython.Task) *waiter {
	if !slices.ContainsFunc(tasks, func(task cpython.Task) bool { return task.Greenlet }) {
		return nil
	}
	var runners []*waiter
	for _, each := range r.threads {
		if hasSite(each.thread.Frames, known.RunsHub) {
			each.thread.Loop = &report.Loop{}
			runners = append(runners, each)
		}
	}
	// A hub that is suspended has handed over to a greenlet.
	for _, task := range tasks {
		if !task.Greenlet || !r.objects.Is(task.Addr, "Hub") {
			continue
		}
		if each := r.threadNamedBy(task.Addr, "thread_ident"); each != nil {
			each.thread.Loop = &report.Loop{Busy: true}
			runners = append(runners, each)
		}
	}
	return only(runners)
}

// isHubOrMain reports whether a task is a hub or a thread's main greenlet, neither of which is a job of the loop.
func isHubOrMain(task *cpython.Task) bool { return task.Name == "Hub" || task.Name == "greenlet" }
