package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// fewestQueued is how many threads it takes to call a queue contention.
const fewestQueued = 5

// A node is a thread in the graph of waits, where each waits for at most one other.
type node struct {
	*report.Thread
	process *report.Process
	owner   *node
	// stuckIn is the deadlock that it is part of, or waits for.
	stuckIn *report.Finding
}

// blocker is the owner of a wait that will not end by itself.
func (n *node) blocker() *node {
	if n.Wait == nil || n.Wait.Timed {
		return nil
	}
	return n.owner
}

type graph struct {
	nodes []*node // in order of id
	byTID map[int]*node
}

// Findings says why threads make no progress, gravest first. It also fills in the owners that have to be inferred.
func Findings(processes []*report.Process) []*report.Finding {
	g := graph{byTID: map[int]*node{}}
	if !slices.ContainsFunc(processes, hasLead) {
		return []*report.Finding{}
	}
	for _, p := range processes {
		for _, t := range p.Threads {
			g.byTID[t.TID] = &node{Thread: t, process: p}
		}
	}
	g.nodes = slices.SortedFunc(maps.Values(g.byTID), func(a, b *node) int { return a.TID - b.TID })
	g.inferOwners()
	g.link()
	return append([]*report.Finding{}, slices.Concat(g.deadlocks(), g.orphans(), g.fullPipes(), g.queues())...)
}

func hasLead(p *report.Process) bool {
	return slices.ContainsFunc(p.Threads, func(t *report.Thread) bool {
		w := t.Wait
		return len(t.Holds) > 0 || w != nil && (w.OwnerTID != 0 || w.OwnerPID != 0 || w.OwnerGone || w.BlockedWriter != nil)
	})
}

// inferOwners names a lock's holder if exactly one thread is inside a with block for it.
func (g *graph) inferOwners() {
	holders := map[report.LockID][]*node{}
	for _, n := range g.nodes {
		for _, lock := range n.Holds {
			if !slices.Contains(holders[lock], n) {
				holders[lock] = append(holders[lock], n)
			}
		}
	}
	for _, n := range g.nodes {
		if n.Wait == nil || len(holders[n.Wait.Lock]) != 1 {
			continue
		}
		// A forked child has its parent's with blocks on its stack.
		if holder := holders[n.Wait.Lock][0]; holder != n || n.Wait.Kind != report.OnProcessLock {
			n.Wait.OwnerTID, n.Wait.Inferred = holder.TID, true
			if holder.process != n.process {
				n.Wait.OwnerPID = holder.process.PID
			}
		}
	}
}

// link takes a wait for a process as one for its main thread. Any thread may release a file lock, so there it must be the only one.
func (g *graph) link() {
	for _, n := range g.nodes {
		if n.Wait == nil {
			continue
		}
		owner := g.byTID[cmp.Or(n.Wait.OwnerTID, n.Wait.OwnerPID)]
		if owner != nil && (n.Wait.Kind != report.OnFileLock || len(owner.process.Threads) == 1) {
			n.owner = owner
		}
	}
}

func (g *graph) deadlocks() (findings []*report.Finding) {
	visited := map[*node]bool{}
	for _, start := range g.nodes {
		var path []*node
		at := start
		for ; at != nil && !visited[at]; at = at.blocker() {
			visited[at], path = true, append(path, at)
		}
		if at == nil {
			continue
		}
		if first := slices.Index(path, at); first >= 0 {
			// It starts at its lowest id, so that two readings give the same list.
			cycle := path[first:]
			lowest := slices.Index(cycle, slices.MinFunc(cycle, func(a, b *node) int { return a.TID - b.TID }))
			finding := deadlock(slices.Concat(cycle[lowest:], cycle[:lowest]))
			for _, member := range cycle {
				member.stuckIn = finding
			}
			findings, path = append(findings, finding), path[:first]
		}
		for i := 0; i < len(path) && at.stuckIn != nil; i++ {
			path[i].stuckIn = at.stuckIn
			at.stuckIn.Queued++
		}
	}
	return findings
}

// byLock groups the threads that are chosen by what they wait for, in order of first appearance.
func (g *graph) byLock(chosen func(*node) bool) (groups [][]*node) {
	type lock struct {
		process *report.Process
		owner   *node
		kind    string
		address report.Addr
	}
	index := map[lock]int{}
	for _, n := range g.nodes {
		if n.Wait == nil || !n.Wait.IsLock() || !chosen(n) {
			continue
		}
		key := lock{n.process, n.owner, string(n.Wait.Kind), n.Wait.Address}
		if n.Wait.OwnerPID != 0 {
			key.process, key.address = nil, 0
		}
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], n)
	}
	return groups
}

func (g *graph) orphans() (findings []*report.Finding) {
	for _, waiters := range g.byLock(func(n *node) bool { return n.Wait.OwnerGone }) {
		findings = append(findings, orphanedLock(waiters))
	}
	return findings
}

func (g *graph) fullPipes() (findings []*report.Finding) {
	for _, n := range g.nodes {
		if n.Wait != nil && n.Wait.BlockedWriter != nil {
			findings = append(findings, fullPipe(n, g.byTID[n.Wait.BlockedWriter.TID]))
		}
	}
	return findings
}

// awaitsWork is true of the one idle worker, in a server or a multiprocessing pool, that listens on behalf of the others.
func (n *node) awaitsWork() bool {
	if n.GIL == report.Holding {
		return false
	}
	return strings.HasPrefix(n.Syscall, "epoll_") || strings.HasPrefix(n.Syscall, "accept") || slices.ContainsFunc(n.Frames, func(f report.Frame) bool {
		return f.Function == "get" && strings.HasSuffix(f.File, "/multiprocessing/queues.py")
	})
}

// queues passes over the GIL unless its holder is asleep: taking turns with it is how threads run.
func (g *graph) queues() (findings []*report.Finding) {
	for _, waiters := range g.byLock(func(n *node) bool {
		return n.owner != nil && n.owner != n && n.owner.stuckIn == nil && !n.owner.awaitsWork() &&
			(n.Wait.Kind != report.OnGIL || n.owner.Syscall != "" && (n.owner.Syscall != "futex" || n.owner.Wait != nil))
	}) {
		if len(waiters) >= fewestQueued {
			findings = append(findings, contention(waiters))
		}
	}
	slices.SortStableFunc(findings, func(a, b *report.Finding) int { return len(b.TIDs) - len(a.TIDs) })
	return findings
}
