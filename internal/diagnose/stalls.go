package diagnose

// This file has the rules that rest on how long a wait has lasted.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

func (g *graph) blockedLoops() (findings []*report.Finding) {
	for _, n := range g.nodes {
		if n.thread == nil || n.thread.Loop == nil || n.thread.State == report.Stopped || n.stuckIn != nil {
			continue
		}
		loop := n.thread.Loop
		starved := n.waitsFor(report.OnGIL) && n.owner != nil && n.owner.thread.KeptGIL
		if !loop.Busy || loop.Tasks == 0 || max(n.still(), loop.BusySeconds) < known.Long || starved ||
			among(n.frames, known.BlocksLoopByDesign) {
			continue
		}
		how := "has been in one call for " + known.Duration(n.still())
		if !n.hasLasted() {
			how = "has kept it for " + known.Duration(loop.BusySeconds)
		}
		waiting := map[bool]string{true: "1 task waits", false: fmt.Sprint(loop.Tasks, " tasks wait")}[loop.Tasks == 1]
		f := newFinding(report.LoopBlocked, []*node{n}, "%s %s, and %s", n.function(), how, waiting)
		f.Steps = []report.Step{n.step(fmt.Sprintf("%v runs the loop, and %s", n, n.activity()))}
		findings = append(findings, f)
	}
	return findings
}

func (g *graph) spinners() (findings []*report.Finding) {
	for _, n := range g.nodes {
		if n.thread == nil || !n.thread.KeptGIL && n.thread.Progress != report.Spinning {
			continue
		}
		starved := those(g.threads[n.process], func(other *node) bool {
			return other.owner == n && known.IsLock(other.wait) && (other.wait.Kind != report.OnGIL || n.thread.KeptGIL)
		})
		watched := g.watched >= known.Long && n.thread.Progress == report.Spinning
		if watched || n.thread.KeptGIL && n.thread.Progress != report.Moving && mayHaveStarvedLong(n, starved) {
			findings = append(findings, spinning(n, starved, watched))
		}
	}
	return findings
}

// mayHaveStarvedLong has no clock for the GIL. The holder must have run for long enough, and no waiter may have run lately.
func mayHaveStarvedLong(holder *node, starved []*node) bool {
	needed := known.Long
	for _, n := range starved {
		if bound := n.wait.LongestSeconds; bound >= known.Long {
			needed = known.Long / 2 // it may have shared its processor
		} else if bound > 0 {
			return false
		}
	}
	return len(starved) > 0 && holder.thread.CPUSeconds >= needed
}

func spinning(n *node, starved []*node, watched bool) *report.Finding {
	summary := fmt.Sprintf("%v does not leave one call in %s", n, n.function())
	if !watched {
		summary = fmt.Sprintf("%v is probably stuck in one call in %s", n, n.function())
	}
	doing := fmt.Sprintf("%v is running, and has used %s of CPU", n, known.Duration(n.thread.CPUSeconds))
	if len(starved) > 0 {
		summary += ", and starves " + count(starved)
	}
	f := newFinding(report.SpinningThread, append([]*node{n}, starved...), "%s", summary)
	f.Steps = append([]report.Step{n.step(doing)}, waitSteps(starved)...)
	f.Inferred = !watched
	return f
}

func (g *graph) exhaustedPools() (findings []*report.Finding) {
	const fewestForConnections, fewest = 2, 3
	for _, waiters := range groupBy(g.nodes, func(n *node) (lockID, bool) {
		switch {
		case n.stuckIn != nil || n.process.SomeThreads || n.wait == nil:
		case n.waitsFor(report.OnConnection, report.OnSemaphore):
			return lockOf(n.process, n.wait.Lock), n.wait.Lock != report.LockID{}
		case n.wait.Queued:
			return lockOf(n.process, report.LockID{Offset: poolOf(n.wait)}), true
		}
		return lockID{}, false
	}) {
		first := waiters[0]
		what := "a connection"
		users := slices.Compact(slices.Clone(first.holders))
		switch pool := g.party(first.process, report.Party{Pool: poolOf(first.wait)}); {
		case first.wait.Kind == report.OnConnection:
			if len(waiters) < fewestForConnections || len(users) == 0 && !slices.ContainsFunc(waiters, (*node).hasLasted) {
				continue
			}
		case pool != nil && len(waiters) >= fewest:
			users = pool.needs
			what = "a worker"
		case len(users) >= max(first.wait.Size, 1) && len(waiters) >= fewest:
			what = "a Semaphore"
		default:
			continue
		}
		if all(users, (*node).isBlocked) {
			findings = append(findings, exhaustedPool(waiters, users, what))
		}
	}
	return findings
}

func poolOf(wait *report.Wait) report.Addr {
	for _, party := range slices.Concat(wait.Needs...) {
		if party.Pool != 0 {
			return party.Pool
		}
	}
	return 0
}

func exhaustedPool(waiters, users []*node, what string) *report.Finding {
	f := newFinding(report.PoolExhausted, slices.Concat(users, waiters), "%s wait for %s", count(waiters), what)
	if len(users) == 0 {
		f.Summary = f.Summary + ", and those in use have probably not been given back"
		f.Inferred = true
	} else {
		f.Summary += fmt.Sprintf(", and all have been in use for %s or more",
			known.Duration(slices.MinFunc(users, byStill).still()))
	}
	for _, group := range bySpot(users, (*node).activity) {
		lead := subjectOf(group, "has one, and", "have one each; the first")
		if what == "a worker" {
			lead = subjectOf(group, "is a worker, and", "are workers; the first")
		}
		f.Steps = append(f.Steps, group[0].step(lead+" "+group[0].activity()))
	}
	f.Steps = append(f.Steps, waitSteps(waiters)...)
	return f
}

// blockedExits leaves alone a program that lets its threads or children finish their work after its main thread.
func (g *graph) blockedExits() (findings []*report.Finding) {
	for _, p := range g.processes {
		main := g.mainThread(p)
		if !p.Exiting || main == nil || !main.hasLasted() && !g.timedOut && !isOneInstant(p) {
			continue
		}
		blockers := []*node{main}
		what := "a callback"
		switch {
		case main.owner != nil && main.waitsFor(report.OnJoin, report.OnChild):
			blockers = []*node{main.owner}
		case main.waitsFor(report.OnJoin) && among(main.frames, known.JoinsAtExit):
			blockers = those(g.threads[p], func(n *node) bool { return n.thread.BlocksExit })
		}
		blockers = those(blockers, func(n *node) bool {
			parked := n.thread.Syscall != "" && (n.wait == nil || !n.wait.Timed)
			return g.timedOut || n.isBlocked() || isOneInstant(p) && parked
		})
		if len(blockers) == 0 {
			continue
		}
		if blockers[0] != main {
			what = map[bool]string{true: blockers[0].nameFrom(p), false: count(blockers)}[len(blockers) == 1]
		}
		f := newFinding(report.ExitBlocked, blockers, "the program has ended, but waits for %s, in %s", what,
			blockers[0].function())
		for _, group := range bySpot(blockers, (*node).activity) {
			lead := subjectOf(group, "is no daemon, and", "are no daemons; the first")
			if group[0] == main {
				lead = main.String() + " is shutting down, and"
			}
			f.Steps = append(f.Steps, group[0].step(lead+" "+group[0].activity()))
		}
		findings = append(findings, f)
	}
	return findings
}

// silentPeers takes fewer waiters only after a longer wait, or for a connection that was never made.
func (g *graph) silentPeers() (findings []*report.Finding) {
	const several, veryLong = 3, 30
	for _, waiters := range groupBy(g.nodes, func(n *node) ([2]string, bool) {
		if !known.AwaitsAnswer(n.wait) {
			return [2]string{}, false
		}
		silent := n.wait.Peer.SilentSeconds >= known.Long || n.wait.Peer.State == report.Connecting
		return [2]string{n.process.Host, n.wait.Peer.Address}, silent && n.hasLasted() && !among(n.frames, known.IsLongPoll)
	}) {
		peer := waiters[0].wait.Peer
		if len(waiters) < several && peer.State == report.Unanswered && longest(waiters) < veryLong && !g.timedOut {
			continue
		}
		f := newFinding(report.SilentPeer, waiters, "%s for %s, which %s", counted(waiters, "waits", "wait"), peer.Address,
			silence(peer, longest(waiters)))
		f.Steps = waitSteps(waiters)
		findings = append(findings, f)
	}
	slices.SortStableFunc(findings, bySize)
	return findings
}

func bySize(a, b *report.Finding) int {
	return cmp.Compare(len(b.TIDs)+len(b.Tasks), len(a.TIDs)+len(a.Tasks))
}

// awaitsWork is true of the one idle worker, in a server or a multiprocessing pool, that listens on behalf of the others.
func (n *node) awaitsWork() bool {
	return n.thread != nil && n.thread.GIL != report.Holding &&
		(known.IsIdleSyscall(n.thread.Syscall) || among(n.frames, known.IsIdleSite))
}

// queues passes over the GIL unless its holder is asleep: taking turns with it is how threads run.
func (g *graph) queues() (findings []*report.Finding) {
	const fewestQueued = 5
	for _, waiters := range g.byLock(func(n *node) bool {
		owner := n.owner
		return owner != nil && owner != n && owner.stuckIn == nil && !owner.awaitsWork() &&
			(n.wait.Kind != report.OnGIL || owner.thread.Syscall != "" && !owner.waitsFor(report.OnFutex, report.OnCondvar))
	}) {
		holder := waiters[0].owner
		// A holder that sleeps says itself that the queue will stand for a second.
		stands := isOneInstant(holder.process) || holder.isBlocked() ||
			holder.waitsFor(report.OnSleep) && holder.wait.LeftSeconds >= 2*known.Long
		if len(waiters) >= fewestQueued && (stands ||
			len(those(waiters, func(n *node) bool { return n.thread != nil && n.hasLasted() })) >= fewestQueued) {
			f := newFinding(report.Contention, append([]*node{holder}, waiters...),
				"%s are queued behind %v, for %s", count(waiters), holder, known.Awaited(waiters[0].wait))
			f.Steps = []report.Step{waitSteps(waiters)[0],
				holder.step(fmt.Sprintf("%v holds it, and %s", holder, holder.activity()))}
			f.Inferred = waiters[0].wait.Inferred
			findings = append(findings, f)
		}
	}
	slices.SortStableFunc(findings, bySize)
	return findings
}
