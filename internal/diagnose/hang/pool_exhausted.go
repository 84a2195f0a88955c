package hang

import (
	"slices"

	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// poolExhausted is a queue for connections, workers or a semaphore, all of whose users are blocked.
var poolExhausted = rule{
	kind:        report.PoolExhausted,
	Description: Description{Heading: "Pool exhausted"},
	find:        (*graph).exhaustedPools,
	confirm:     confirmation{agreement: sameFirstStep, sleepers: noSleepers},
	identify:    byFirstStep,
}

// A resource is what a pool hands out.
type resource struct {
	noun string
	// oneUser and manyUsers follow the names of those who have the resource.
	oneUser, manyUsers string
	users              []*node
}

func (g *graph) exhaustedPools() []*report.Finding {
	var findings []*report.Finding
	for _, waiters := range groupBy(g.waiters, awaitedPool) {
		scarce, found := g.scarceResource(waiters)
		if found && all(scarce.users, (*node).isBlocked) {
			findings = append(findings, g.describeExhaustedPool(waiters, scarce))
		}
	}
	return findings
}

func awaitedPool(n *node) (pool lockID, found bool) {
	switch {
	case n.isStuck() || n.Process.SomeThreads:
	case n.waitsFor(report.OnConnection, report.OnSemaphore):
		return lockOf(n.Process, n.wait.Lock), n.wait.Lock != report.LockID{}
	case n.wait.Queued:
		return objectAt(n.Process, workerPoolOf(n.wait)), true
	}
	return lockID{}, false
}

// workerPoolOf returns the address of the pool whose workers a wait needs, or 0.
func workerPoolOf(wait *report.Wait) report.Addr {
	for _, alternatives := range wait.Needs {
		for _, needed := range alternatives {
			if needed.Pool != 0 {
				return needed.Pool
			}
		}
	}
	return 0
}

// scarceResource returns what the waiters of one pool wait for, if there are enough of them to matter.
func (g *graph) scarceResource(waiters []*node) (scarce resource, found bool) {
	const fewestForConnections, fewest = 2, 3
	first := waiters[0]
	scarce = resource{oneUser: "has one, and", manyUsers: "have one each; the first", users: first.distinctHolders()}
	if first.wait.Kind == report.OnConnection {
		scarce.noun = "a connection"
		hasEvidence := len(scarce.users) > 0 || slices.ContainsFunc(waiters, (*node).hasWaitedLong)
		return scarce, len(waiters) >= fewestForConnections && hasEvidence
	}
	if len(waiters) < fewest {
		return resource{}, false
	}
	if pool := g.pools[objectAt(first.Process, workerPoolOf(first.wait))]; pool != nil {
		return resource{noun: "a worker", oneUser: "is a worker, and", manyUsers: "are workers; the first", users: pool.needs}, true
	}
	scarce.noun = "a Semaphore"
	return scarce, len(scarce.users) >= max(first.wait.Size, 1)
}

func (g *graph) describeExhaustedPool(waiters []*node, scarce resource) *report.Finding {
	f := newFinding(slices.Concat(scarce.users, waiters), "%s wait for %s", count(waiters), scarce.noun)
	if len(scarce.users) == 0 {
		f.Summary += ", and those in use have probably not been given back"
		f.Inferred = true
	} else {
		f.Summary += ", and all have been in use for " + words.Duration(shortestWait(scarce.users)) + " or more"
	}
	for _, group := range g.bySpot(scarce.users, (*node).activity) {
		who := subject(group, scarce.oneUser, scarce.manyUsers)
		f.Steps = append(f.Steps, g.step(group[0], "%s %s", who, group[0].activity()))
	}
	f.Steps = append(f.Steps, g.waitSteps(waiters)...)
	return f
}
