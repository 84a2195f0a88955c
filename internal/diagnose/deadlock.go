package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// findStuck starts from the nodes that need nobody, and frees the others in turn. Those that are left can never go on.
func (g *graph) findStuck() {
	var free []*node
	for _, n := range slices.Concat(g.nodes, g.choices) {
		n.lacking = len(n.needs)
		if n.isChoice() {
			n.lacking = min(len(n.needs), 1)
		}
		if n.lacking == 0 {
			free = append(free, n)
		}
	}
	for ; len(free) > 0; free = free[1:] {
		for _, waiter := range free[0].neededBy {
			waiter.lacking--
			if waiter.lacking == 0 {
				free = append(free, waiter)
			}
		}
	}
}

func (n *node) isStuck() bool { return n.lacking > 0 }

func (g *graph) deadlocks() (findings []*report.Finding) {
	g.findStuck()
	for _, start := range g.nodes {
		if !start.isStuck() || start.stuckIn != nil {
			continue
		}
		members := cycleFrom(start)
		// It starts at its lowest id, so that two readings give the same list.
		lowest := slices.Index(members, slices.MinFunc(members, func(a, b *node) int { return a.rank - b.rank }))
		members = slices.Concat(members[lowest:], members[:lowest])
		finding := deadlock(members)
		markBehind(members, finding)
		findings = append(findings, finding)
	}
	return findings
}

// cycleFrom follows stuck needs until one repeats. It returns the threads and tasks of that cycle, with all the
// members of each choice on it. Nothing that it can reach has been reported, or it would have been marked as behind that.
func cycleFrom(at *node) (members []*node) {
	var path []*node
	index := map[*node]int{}
	for index[at] == 0 {
		path = append(path, at)
		index[at] = len(path)
		at = at.needs[slices.IndexFunc(at.needs, (*node).isStuck)]
	}
	listed := map[*node]bool{}
	for cycle := path[index[at]-1:]; len(cycle) > 0; cycle = cycle[1:] {
		switch n := cycle[0]; {
		case listed[n]:
		case n.isChoice():
			listed[n] = true
			cycle = append(cycle, n.needs...)
		default:
			listed[n] = true
			members = append(members, n)
		}
	}
	return members
}

func markBehind(members []*node, finding *report.Finding) {
	for _, member := range members {
		member.stuckIn = finding
	}
	for pending := slices.Clone(members); len(pending) > 0; pending = pending[1:] {
		for _, waiter := range pending[0].neededBy {
			if !waiter.isStuck() || waiter.stuckIn != nil {
				continue
			}
			waiter.stuckIn, pending = finding, append(pending, waiter)
			if waiter.thread != nil {
				finding.Queued++
			} else if waiter.task != nil {
				finding.QueuedTasks++
			}
		}
	}
}

func deadlock(members []*node) *report.Finding {
	f := newFinding(report.Deadlock, members, "%s", deadlockSummary(members))
	isMember := map[*node]bool{}
	for _, n := range members {
		isMember[n] = true
	}
	for _, group := range bySpot(members, func(n *node) string { return fmt.Sprintf("%s %p", n.awaitedAmong(isMember), n.owner) }) {
		first := group[0]
		f.Steps = append(f.Steps, first.step(subjectOf(group, "waits", "wait")+" for "+first.awaitedAmong(isMember)))
		f.Steps = append(f.Steps, first.suspendedHolder()...)
	}
	for _, n := range members {
		f.Inferred = f.Inferred || n.wait != nil && !isMember[n.loop] &&
			(n.wait.Inferred || n.waitsFor(report.OnSemaphore, report.OnPipe))
	}
	return f
}

func deadlockSummary(members []*node) string {
	const mostNamed = 4
	first := members[0]
	switch {
	case first.thread != nil && first.thread.Pool != 0 &&
		!slices.ContainsFunc(members, func(n *node) bool { return n.wait == nil || !n.wait.Queued }):
		return "every worker of a pool waits for a job that is queued on that pool"
	case len(members) == 1 && first.waitsFor(report.OnFuture) && first.thread != nil && first.thread.Loop != nil:
		return "an event loop waits for a future that only it can complete"
	case len(members) == 1:
		return fmt.Sprintf("%v waits for itself", first)
	}
	var objects []string
	for _, n := range members {
		switch {
		case n.loop != nil && slices.Contains(members[:min(len(members), mostNamed)], n.loop):
			objects = append(objects, "an event loop")
		case n.wait == nil:
			objects = append(objects, "an await")
		case n.wait.Kind == report.OnJoin:
			objects = append(objects, "a join")
		case n.wait.Kind == report.OnWorld:
			objects = append(objects, "a stop-the-world pause")
		default:
			objects = append(objects, known.Awaited(n.wait))
		}
	}
	slices.Sort(objects)
	summary := count(members) + " wait for each other"
	switch objects = slices.Compact(objects); {
	case len(objects) == 1:
		return summary + ", each through " + objects[0]
	case len(objects) <= mostNamed:
		return summary + ", through " + strings.Join(objects, " and ")
	}
	return summary
}

// awaitedAmong is awaited for a member of a deadlock, where a task may be kept only by its loop.
func (n *node) awaitedAmong(isMember map[*node]bool) string {
	if isMember[n.loop] {
		return fmt.Sprintf("its event loop, which %v runs", n.loop)
	}
	if at := slices.IndexFunc(n.needs, func(needed *node) bool { return isMember[needed] }); at >= 0 && n.owner == nil {
		switch needed := n.needs[at]; {
		case n.wait == nil:
			return needed.String()
		case n.wait.Kind == report.OnWorld:
			return needed.String() + " to stop, for a stop-the-world pause"
		case needed == n:
			return "a Future that only it can complete"
		default:
			return "a Future that only " + needed.String() + " can complete"
		}
	}
	return n.awaited()
}
