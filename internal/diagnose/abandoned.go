package diagnose

// This file has the rules for waits whose other end is gone.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

func (g *graph) orphans() (findings []*report.Finding) {
	add := func(waiters []*node, inferred bool, summary string) {
		f := newFinding(report.OrphanedLock, waiters, summary, known.Awaited(waiters[0].wait))
		f.Steps = waitSteps(waiters)
		f.Inferred = inferred
		findings = append(findings, f)
	}
	for _, waiters := range g.byLock(func(n *node) bool { return n.wait.OwnerGone }) {
		fate := "it has exited"
		if waiters[0].process.Forked {
			fate = "it was left behind by fork, or has exited"
		}
		add(waiters, waiters[0].wait.Inferred, "the owner of %s no longer exists: "+fate)
	}
	for _, waiters := range g.byLock(g.awaitsLockFromParent) {
		if len(waiters) == len(g.threads[waiters[0].process]) {
			add(waiters, true, "the owner of %s was probably left behind by fork")
		}
	}
	for _, waiters := range g.byLock(g.awaitsLockOfNobody) {
		add(waiters, true, "a process probably died with %s, as no living one has it")
	}
	return findings
}

func (g *graph) awaitsLockFromParent(n *node) bool {
	p := n.process
	return n.thread != nil && p.Forked && !p.SomeThreads && (!p.HandlesSignals || !p.ExpectsSignal) &&
		n.wait.Kind == report.OnLock && !n.wait.Timed && len(g.holders[lockOf(p, n.wait.Lock)]) == 0
}

// awaitsLockOfNobody needs each process that shares the lock to say that it does not have it.
func (g *graph) awaitsLockOfNobody(n *node) bool {
	w := n.wait
	return w.Kind == report.OnProcessLock && len(w.Others) > 0 && len(g.holders[lockOf(n.process, w.Lock)]) == 0 &&
		!slices.ContainsFunc(w.Others, func(other report.Other) bool {
			p := g.processOf(n, other.PID)
			return p == nil || p.SomeThreads || !slices.Contains(p.Lacks, w.Lock) ||
				slices.ContainsFunc(p.Threads, func(t *report.Thread) bool { return t.Unsure != "" })
		})
}

// isParked is true of a thread that only another thread of its process, or a signal, can wake.
func (n *node) isParked() bool {
	if loop := n.thread.Loop; loop != nil && loop.Dormant {
		return true
	}
	return n.wait != nil && !n.wait.Timed && !n.wait.Shared && n.waitsFor(
		report.OnLock, report.OnRLock, report.OnMutex, report.OnRWLock, report.OnPyMutex, report.OnStreamLock, report.OnImport, report.OnOnce,
		report.OnCondvar, report.OnCondition, report.OnEvent, report.OnSemaphore, report.OnBarrier, report.OnFuture, report.OnQueue,
		report.OnJoin, report.OnFutex, report.OnConnection, report.OnResult,
	)
}

func (g *graph) standsStill(p *report.Process) bool {
	threads := g.threads[p]
	return len(threads) > 0 && !p.SomeThreads && p.PythonVersion != "" && all(threads, (*node).isParked) &&
		(isOneInstant(p) || all(threads, (*node).hasLasted))
}

func (g *graph) leftByFork() (findings []*report.Finding) {
	for _, p := range g.processes {
		if !p.Forked || p.SomeThreads {
			continue
		}
		whose := ""
		waiters := those(g.threads[p], func(n *node) bool {
			library := g.missingThreadsOf(n)
			whose = cmp.Or(whose, library)
			return library != ""
		})
		if main := g.mainThread(p); whose == "" && main != nil && g.standsStill(p) && !p.ExpectsSignal &&
			(main.waitsFor(report.OnFuture) && main.wait.Needs == nil || p.ParentThreads > 1 && !p.HandlesSignals) {
			whose = "other"
			waiters = []*node{main}
		}
		if whose != "" {
			f := newFinding(report.LeftByFork, waiters,
				"process %d probably waits for %s threads that stayed in its parent", p.PID, whose)
			f.Steps = waitSteps(waiters)
			f.Inferred = true
			findings = append(findings, f)
		}
	}
	return findings
}

// missingThreadsOf names the library in which a thread waits, if its process has none of that library's own threads.
func (g *graph) missingThreadsOf(n *node) (library string) {
	if !n.waitsFor(report.OnFutex, report.OnCondvar, report.OnCall) || n.wait.Timed && !n.hasLasted() ||
		n.waitsFor(report.OnCall) && !n.hasLasted() {
		return ""
	}
	for _, f := range belowPython(n.frames) {
		library = cmp.Or(known.ThreadPoolOf(f.Module), library)
	}
	inLibrary := func(site *report.Site) bool { return known.ThreadPoolOf(site.Module) == library }
	if library == "" || slices.ContainsFunc(g.threads[n.process], func(other *node) bool {
		return other != n && !among(other.frames, runsPython) && (len(other.frames) == 0 || among(other.frames, inLibrary))
	}) {
		return ""
	}
	return library + "'s"
}

func isIdle(n *node) bool { return n != nil && n.hasLasted() && among(n.frames, known.IsIdleSite) }

// lostMessages is for a queue or a pipe of multiprocessing, which has no end of file while its reader has the other end too.
func (g *graph) lostMessages() (findings []*report.Finding) {
	for _, n := range g.nodes {
		if n.thread == nil || n.wait == nil || !n.hasLasted() || n.stuckIn != nil || n.process.SomeThreads ||
			!among(n.frames, known.AwaitsWorker) {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(n.wait.Others), func(o report.Other) bool { return o.PID == n.process.PID })
		alone := n.wait.Kind == report.OnPipe && len(n.wait.Others) == 1 && len(others) == 0 && !n.process.HandlesSignals
		if n.wait.ExitedPID == 0 && !alone ||
			slices.ContainsFunc(others, func(o report.Other) bool { return !isIdle(g.mainThread(g.processOf(n, o.PID))) }) ||
			!all(g.threads[n.process], func(other *node) bool { return other == n || other.isParked() }) {
			continue
		}
		f := newFinding(report.LostWork, []*node{n}, "a result is probably awaited from a worker that has died")
		fate := "no other process could send it"
		if n.wait.ExitedPID != 0 {
			fate = fmt.Sprintf("its child %d has exited, and no other is at work", n.wait.ExitedPID)
		}
		waits := fmt.Sprintf("%v has waited %s for a worker", n, known.Duration(n.still()))
		f.Steps = []report.Step{n.step(waits), n.bareStep(fate)}
		f.Inferred = true
		findings = append(findings, f)
	}
	return findings
}

// lostWork is for multiprocessing.Pool, which replaces a worker that dies, but not its job.
func (g *graph) lostWork() (findings []*report.Finding) {
	for _, waiters := range groupBy(g.nodes, func(n *node) (lockID, bool) {
		if !n.waitsFor(report.OnResult) || len(n.wait.Others) == 0 || !n.hasLasted() || n.process.SomeThreads {
			return lockID{}, false
		}
		return lockOf(n.process, report.LockID{Offset: n.wait.Address}), true
	}) {
		var workers []*node
		for _, other := range waiters[0].wait.Others {
			workers = append(workers, g.mainThread(g.byPID[processID{waiters[0].process.Host, other.PID}]))
		}
		helpers := those(g.threads[waiters[0].process], func(n *node) bool { return among(n.frames, known.RunsPool) })
		if all(workers, isIdle) && all(helpers,
			func(n *node) bool { return n.hasLasted() && !among(n.frames, runsOwnPython) }) {
			f := newFinding(report.LostWork, slices.Concat(waiters, workers),
				"a pool's worker probably died with a job whose result is awaited")
			idle := fmt.Sprintf("all the pool's workers have been idle for %s",
				known.Duration(slices.MinFunc(workers, byStill).still()))
			f.Steps = append(waitSteps(waiters), workers[0].bareStep(idle))
			f.Inferred = true
			findings = append(findings, f)
		}
	}
	return findings
}

func byStill(a, b *node) int { return cmp.Compare(a.still(), b.still()) }

func (g *graph) standstills() (findings []*report.Finding) {
	for _, p := range g.processes {
		if !g.standsStill(p) || (p.HandlesSignals || p.ExpectsSignal) && !g.timedOut {
			continue
		}
		f := newFinding(report.Standstill, g.threads[p], "every thread of process %d waits, and none is left to wake them",
			p.PID)
		waiters := those(g.nodes, func(n *node) bool {
			return n.process == p && n.wait != nil && (n.thread != nil || len(n.task.Awaits) == 0)
		})
		// A library's idle threads are no part of the story.
		if own := those(waiters, func(n *node) bool { return among(n.frames, runsOwnPython) }); len(own) > 0 {
			waiters = own
		}
		for _, group := range bySpot(waiters, (*node).awaited) {
			if task := group[0].task; task != nil {
				f.Tasks = append(f.Tasks, task.ID)
			}
		}
		f.Steps = waitSteps(waiters)
		findings = append(findings, f)
	}
	return findings
}
