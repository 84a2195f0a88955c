package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// An Owner is the thread or the task that holds a lock. PID is set if that is in another process than the waiter.
type Owner struct {
	TID, PID int
	Task     report.Addr
}

// Set writes an inferred owner into a wait.
func (o Owner) Set(wait *report.Wait) {
	wait.OwnerTID = o.TID
	wait.OwnerPID = o.PID
	wait.OwnerTask = o.Task
	wait.Inferred = true
	wait.Others = nil // those who might have had it
}

// Findings says why threads and tasks make no progress, gravest first. It also returns the owners that are recorded
// nowhere, and that it has inferred. It changes nothing, and gives the same for a report that has been saved and read back.
func Findings(r *report.Report) (findings []*report.Finding, inferred map[*report.Wait]Owner) {
	g := newGraph(r)
	findings = []*report.Finding{}
	explained := map[processID]report.FindingKind{}
	for _, rule := range []func() []*report.Finding{
		g.oddOnesOut, g.deadlocks, g.orphans, g.leftByFork, g.lostWork, g.lostMessages, g.fullPipes, g.openPipes,
		g.blockedLoops, g.spinners, g.exhaustedPools, g.blockedExits, g.silentPeers, g.queues, g.standstills,
	} {
		for _, f := range rule() {
			if !repeats(f, explained) {
				findings = append(findings, f)
			}
		}
	}
	for _, f := range findings {
		if f.Inferred && !strings.Contains(f.Summary, "probably") {
			f.Summary = withDoubt(f.Summary)
		}
	}
	return findings, g.inferred
}

// repeats is true of a vague finding about a process for which a precise one has been made.
// explained has the first kind for each process, and is brought up to date.
func repeats(f *report.Finding, explained map[processID]report.FindingKind) bool {
	if f.Kind == report.Contention || f.Kind == report.OddOneOut || len(f.Hosts) > 1 {
		return false
	}
	vague := slices.Contains([]report.FindingKind{report.Standstill, report.LeftByFork, report.LostWork, report.ExitBlocked}, f.Kind)
	host := strings.Join(f.Hosts, "")
	if vague && slices.ContainsFunc(f.PIDs, func(pid int) bool { return cmp.Or(explained[processID{host, pid}], f.Kind) != f.Kind }) {
		return true
	}
	for _, pid := range f.PIDs {
		explained[processID{host, pid}] = cmp.Or(explained[processID{host, pid}], f.Kind)
	}
	return false
}

// still returns for how long a thread or a task is known to have been in its wait.
func (n *node) still() (seconds float64) {
	if known.AwaitsAnswer(n.wait) {
		seconds = n.wait.Peer.SilentSeconds
	}
	switch {
	case n.thread != nil && n.thread.State == report.Stopped, n.loop != nil && n.loop.thread.State == report.Stopped:
		return 0 // which is reason enough
	case n.thread != nil:
		return max(seconds, n.thread.AsleepSeconds)
	}
	for _, needed := range n.needs {
		if needed.thread != nil { // its loop, or the worker that runs its job
			seconds = max(seconds, needed.still())
		}
	}
	return seconds
}

func (n *node) hasLasted() bool { return n.still() >= known.Long }

// isBlocked is hasLasted, but for a sleep that will soon end.
func (n *node) isBlocked() bool {
	const longSleep = 10
	return n.hasLasted() && (!n.waitsFor(report.OnSleep) || n.still()+n.wait.LeftSeconds >= longSleep)
}

// isOneInstant is true of a core that was taken from outside, in which nothing can be timed.
func isOneInstant(p *report.Process) bool {
	return p.Core != "" && (p.Crash == nil || p.Crash.SentBy == report.AnotherProcess)
}

// groupBy returns the nodes for which key gives one, in order of first appearance.
func groupBy[Key comparable](nodes []*node, key func(*node) (Key, bool)) (groups [][]*node) {
	index := map[Key]int{}
	for _, n := range nodes {
		k, chosen := key(n)
		if !chosen {
			continue
		}
		if _, seen := index[k]; !seen {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], n)
	}
	return groups
}

// byLock groups the nodes that are chosen by the lock that they wait for.
func (g *graph) byLock(chosen func(*node) bool) [][]*node {
	type lock struct {
		id    lockID
		owner *node
		kind  report.WaitKind
	}
	return groupBy(g.nodes, func(n *node) (lock, bool) {
		if n.wait == nil || !known.IsLock(n.wait) || !chosen(n) {
			return lock{}, false
		}
		id := lockOf(n.process, cmp.Or(n.wait.Lock, report.LockID{Offset: n.wait.Address}))
		if n.wait.OwnerPID != 0 {
			id = lockID{host: n.process.Host}
		}
		return lock{id, n.owner, n.wait.Kind}, true
	})
}

func all(nodes []*node, holds func(*node) bool) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return !holds(n) })
}

func those(nodes []*node, holds func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !holds(n) })
}

func longest(nodes []*node) (seconds float64) {
	for _, n := range nodes {
		seconds = max(seconds, n.still())
	}
	return seconds
}
