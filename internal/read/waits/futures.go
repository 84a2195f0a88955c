package waits

import (
	"slices"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// readCompleters finds who can complete the futures that are awaited.
func (w *reader) readCompleters() {
	wanted := slices.ContainsFunc(w.waiters, func(each *waiter) bool { return len(each.futures) > 0 })
	completers := map[native.Addr]report.Party{}
	w.addWorkers(completers, wanted)
	if !wanted {
		return
	}
	w.addCallbacks(completers)
	for _, each := range w.waiters[len(w.threads):] {
		completers[native.Addr(each.task.ID)] = report.Party{Task: each.task.ID}
	}
	for _, each := range w.waiters {
		if len(each.futures) > 0 {
			w.setNeeds(each, completers)
		}
	}
}

// addWorkers also gives each worker its Pool.
func (w *reader) addWorkers(completers map[native.Addr]report.Party, withJobs bool) {
	listed := map[native.Addr]bool{}
	add := func(futures []native.Addr, party report.Party) {
		for _, future := range futures {
			completers[future] = party
			// asyncio's twin of a future is in the closure of a callback.
			for _, twin := range w.objects.Follow(future, "_done_callbacks.*.*") {
				if w.objects.Class(twin) == "Future" {
					completers[twin] = party
				}
			}
		}
	}
	for _, each := range w.waiters[:len(w.threads)] {
		for i := range each.frames {
			f := &each.frames[i]
			worker := w.factsOf(f.Code).worker
			if worker == nil || each.thread.TID == w.process.Info.PID {
				continue
			}
			pool := w.at(f, worker.Pool)
			each.thread.Pool = report.Addr(pool)
			if pool == 0 || !withJobs {
				continue
			}
			if !listed[pool] {
				listed[pool] = true
				add(w.objects.InFrame(f, worker.Queued), report.Party{Pool: each.thread.Pool})
			}
			add(w.objects.InFrame(f, worker.Running), report.Party{TID: each.thread.TID})
		}
	}
}

// addCallbacks is for the futures that a loop's pending callbacks refer to, as that of run_coroutine_threadsafe does.
func (w *reader) addCallbacks(completers map[native.Addr]report.Party) {
	for loop, runner := range w.loops {
		if runner == nil {
			continue
		}
		for _, ready := range append(w.objects.Follow(loop, "_ready"), w.objects.Follow(loop, "@")...) {
			if w.objects.Class(ready) != "deque" {
				continue
			}
			for _, callback := range w.objects.Follow(ready, "*.@") {
				if class := w.objects.Class(callback); class != "function" && class != "method" {
					continue
				}
				for _, future := range w.objects.Follow(callback, "*") {
					if _, listed := completers[future]; !listed && w.objects.Class(future) == "Future" {
						completers[future] = report.Party{TID: runner.thread.TID}
					}
				}
			}
		}
	}
}

func (w *reader) setNeeds(each *waiter, completers map[native.Addr]report.Party) {
	var parties []report.Party
	seen := map[report.Party]bool{}
	for _, future := range each.futures {
		party, found := completers[future]
		if !found {
			// Once a coroutine from another thread has begun, its future knows its task.
			for _, task := range w.objects.Follow(future, "_done_callbacks.*.*") {
				if w.objects.Is(task, "Task") {
					party = report.Party{Task: report.Addr(task)}
					found = true
				}
			}
		}
		switch {
		case !found && each.anyFuture:
			return
		case found && !seen[party]:
			seen[party] = true
			parties = append(parties, party)
		}
	}
	each.wait.Queued = slices.ContainsFunc(parties, func(p report.Party) bool { return p.Pool != 0 })
	if each.anyFuture {
		each.wait.Needs = [][]report.Party{parties}
	} else {
		each.wait.Needs = slices.Collect(slices.Chunk(parties, 1))
	}
}
