package waits

import (
	"slices"
	"strings"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// readLoops finds the threads that run event loops, and gives each task its thread.
func (w *reader) readLoops(tasks []cpython.Task) {
	var trios []*waiter
	for i, each := range w.waiters[:len(w.threads)] {
		library, busy := known.LoopIn(each.thread.Frames)
		if library == known.NoLoop {
			continue
		}
		each.thread.Loop = &report.Loop{Busy: busy, Dormant: !busy && w.isDormant(i, library)}
		if library == known.TrioLoop {
			trios = append(trios, each)
		}
		w.readLoopFrames(each)
	}
	var hub *waiter
	if slices.ContainsFunc(tasks, func(task cpython.Task) bool { return task.Greenlet }) {
		hub = w.hubThread(tasks)
	}
	for i, task := range tasks {
		var runner *waiter
		switch {
		case task.Greenlet:
			runner = hub
		case task.Trio && len(trios) == 1:
			runner = trios[0]
		case !task.Trio:
			runner = w.threadOfLoop(task.Loop)
		}
		if reported := w.waiters[len(w.threads)+i].task; runner != nil && runner.thread.Loop != nil {
			reported.TID = runner.thread.TID
			if len(task.Awaits) == 0 && task.Name != "Hub" && task.Name != "greenlet" { // the main one
				runner.thread.Loop.Tasks++
			}
		}
	}
}

// isDormant is only for asyncio's own loop, which always watches one socket.
func (w *reader) isDormant(thread int, library known.LoopLibrary) bool {
	call := w.captured[thread].Syscall
	return library == known.AsyncioLoop && w.Descriptors != nil && call != nil &&
		(call.Name == "epoll_wait" || call.Name == "epoll_pwait") &&
		int32(call.Args[3]) < 0 && w.Descriptors.Watched(w.threads[thread].TID, int(int32(call.Args[0]))) == 1
}

func (w *reader) readLoopFrames(each *waiter) {
	for i := range each.frames {
		f := &each.frames[i]
		if !strings.Contains(f.Code.File, "/asyncio/") {
			continue
		}
		switch f.Code.Name {
		case "_run_once":
			w.setBusySince(each, w.number(f, "end_time"))
		case "run_forever":
			w.threadOfLoop(w.at(f, "self"))
		case "run":
			w.threadOfLoop(w.at(f, "self._loop"))
			w.threadOfLoop(w.at(f, "loop"))
		}
	}
}

// setBusySince takes a time by CLOCK_MONOTONIC. One from before the thread began is of a clock that a test has replaced.
func (w *reader) setBusySince(each *waiter, since float64) {
	loop := each.thread.Loop
	if loop != nil && loop.Busy && loop.BusySeconds == 0 && w.Descriptors != nil {
		if age := w.Descriptors.Now() - since; age > 0 && age < time.Since(w.process.Info.Started).Seconds() {
			loop.BusySeconds = rounded(age)
		}
	}
}

// threadOfLoop returns nil for a loop that is not running. uvloop has its thread's ident among its fields.
func (w *reader) threadOfLoop(loop native.Addr) *waiter {
	runner, known := w.loops[loop]
	if known || loop == 0 {
		return runner
	}
	idents := w.objects.Words(loop)
	compiled := !w.objects.Is(loop, "BaseEventLoop")
	if !compiled {
		ident, _ := w.objects.Number(first(w.objects.Follow(loop, "_thread_id")))
		idents = []native.Addr{native.Addr(max(ident, 0))}
	}
	runner = w.threadAmong(idents)
	w.loops[loop] = runner
	if runner != nil && compiled {
		// uv_loop_t has the time, in milliseconds, at which it last polled.
		clockAt := map[native.Arch]native.Addr{native.AMD64: 544, native.ARM64: 552}[w.process.Info.Arch]
		polled, _ := native.ReadPointer(w.mem, w.libuvHandleOf(loop)+clockAt)
		w.setBusySince(runner, float64(polled)/1000)
	}
	return runner
}

func (w *reader) threadAmong(idents []native.Addr) *waiter {
	for i, c := range w.captured {
		if c.Ident != 0 && slices.Contains(idents, c.Ident) {
			return w.waiters[i]
		}
	}
	return nil
}

// hubThread returns the thread of gevent's hub, if there is only one. A hub that is suspended has handed over to a greenlet.
func (w *reader) hubThread(tasks []cpython.Task) (runner *waiter) {
	hubs := 0
	for _, each := range w.waiters[:len(w.threads)] {
		if slices.ContainsFunc(each.thread.Frames, func(f report.Frame) bool { return known.RunsHub(f.Site) }) {
			runner = each
			hubs = hubs + 1
			each.thread.Loop = &report.Loop{}
		}
	}
	for _, task := range tasks {
		if !task.Greenlet || !w.objects.Is(task.Addr, "Hub") {
			continue
		}
		ident, _ := w.objects.Number(first(w.objects.Follow(task.Addr, "thread_ident")))
		if each := w.threadAmong([]native.Addr{native.Addr(max(ident, 0))}); each != nil {
			runner = each
			hubs = hubs + 1
			each.thread.Loop = &report.Loop{Busy: true}
		}
	}
	if hubs != 1 {
		return nil
	}
	return runner
}
