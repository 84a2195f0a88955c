package diagnose

import (
	"cmp"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// fewestQueued is how many threads it takes to call a queue contention.
const fewestQueued = 5

// A node is a thread in the graph of waits, where each waits for at most one other.
type node struct {
	*report.Thread
	// Wait is the thread's, or a copy with the owner that was inferred.
	Wait    *report.Wait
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

// A processID tells apart the processes of different machines.
type processID struct {
	host string
	pid  int
}

// A threadID has the process, since the cores of different containers may have the same thread ids.
type threadID struct {
	process *report.Process
	tid     int
}

type graph struct {
	nodes     []*node // in order of id
	processes map[processID]*report.Process
	threads   map[threadID]*node
}

// An Owner is the thread that holds a lock. PID is set if that is in another process than the waiter.
type Owner struct{ TID, PID int }

// Findings says why threads make no progress, gravest first. It also returns the owners that are recorded nowhere,
// and that it has inferred. It changes nothing, and gives the same for a report that has been saved and read back.
func Findings(processes []*report.Process) (findings []*report.Finding, inferred map[*report.Wait]Owner) {
	if !slices.ContainsFunc(processes, hasLead) {
		return []*report.Finding{}, nil
	}
	g := newGraph(processes)
	inferred = g.inferOwners()
	g.link()
	return append([]*report.Finding{}, slices.Concat(g.deadlocks(), g.orphans(), g.fullPipes(), g.queues())...), inferred
}

func newGraph(processes []*report.Process) *graph {
	g := &graph{processes: map[processID]*report.Process{}, threads: map[threadID]*node{}}
	for _, p := range processes {
		g.processes[processID{p.Host, p.PID}] = p
		for _, t := range p.Threads {
			n := &node{Thread: t, process: p, Wait: t.Wait}
			g.nodes, g.threads[threadID{p, t.TID}] = append(g.nodes, n), n
		}
	}
	slices.SortStableFunc(g.nodes, func(a, b *node) int { return a.TID - b.TID })
	return g
}

// find returns a thread of the same machine as n. A pid of 0 stands for n's own process.
func (g *graph) find(n *node, pid, tid int) *node {
	if pid == 0 || pid == n.process.PID {
		return g.threads[threadID{n.process, tid}]
	}
	return g.threads[threadID{g.processes[processID{n.process.Host, pid}], tid}]
}

func hasLead(p *report.Process) bool {
	return slices.ContainsFunc(p.Threads, func(t *report.Thread) bool {
		w := t.Wait
		return len(t.Holds) > 0 || w != nil && (w.OwnerTID != 0 || w.OwnerPID != 0 || w.OwnerGone || w.BlockedWriter != nil)
	})
}

// A lockID is a [report.LockID] with the machine, or the process, within which it holds.
type lockID struct {
	report.LockID
	host    string
	process *report.Process
}

func (n *node) lockID(lock report.LockID) lockID {
	if lock.Inode == 0 {
		return lockID{LockID: lock, process: n.process}
	}
	return lockID{LockID: lock, host: n.process.Host}
}

// inferOwners names a lock's holder if exactly one thread is inside a with block for it.
func (g *graph) inferOwners() map[*report.Wait]Owner {
	holders := map[lockID][]*node{}
	for _, n := range g.nodes {
		for _, lock := range n.Holds {
			// One thread's entries come together.
			if held := holders[n.lockID(lock)]; len(held) == 0 || held[len(held)-1] != n {
				holders[n.lockID(lock)] = append(held, n)
			}
		}
	}
	inferred := map[*report.Wait]Owner{}
	for _, n := range g.nodes {
		if n.Wait == nil || len(holders[n.lockID(n.Wait.Lock)]) != 1 {
			continue
		}
		// A forked child has its parent's with blocks on its stack.
		holder := holders[n.lockID(n.Wait.Lock)][0]
		if holder == n && n.Wait.Kind == report.OnProcessLock {
			continue
		}
		owner := Owner{TID: holder.TID}
		if holder.process != n.process {
			owner.PID = holder.process.PID
		}
		wait := *n.Wait
		wait.OwnerTID, wait.OwnerPID, wait.Inferred = owner.TID, owner.PID, true
		inferred[n.Wait], n.Wait = owner, &wait
	}
	return inferred
}

// link takes a wait for a process as one for its main thread. Any thread may release a file lock, so there it must be the only one.
func (g *graph) link() {
	for _, n := range g.nodes {
		if n.Wait == nil {
			continue
		}
		owner := g.find(n, n.Wait.OwnerPID, cmp.Or(n.Wait.OwnerTID, n.Wait.OwnerPID))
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
		host    string
		kind    report.WaitKind
		address report.Addr
	}
	index := map[lock]int{}
	for _, n := range g.nodes {
		if n.Wait == nil || !known.IsLock(n.Wait) || !chosen(n) {
			continue
		}
		key := lock{n.process, n.owner, n.process.Host, n.Wait.Kind, n.Wait.Address}
		if n.Wait.OwnerPID != 0 {
			key.process, key.address = nil, 0
		}
		if _, seen := index[key]; !seen {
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
			writer := n.Wait.BlockedWriter
			findings = append(findings, fullPipe(n, g.find(n, writer.PID, writer.TID)))
		}
	}
	return findings
}

// awaitsWork is true of the one idle worker, in a server or a multiprocessing pool, that listens on behalf of the others.
func (n *node) awaitsWork() bool {
	if n.GIL == report.Holding {
		return false
	}
	return known.IsIdleSyscall(n.Syscall) ||
		slices.ContainsFunc(n.Frames, func(f report.Frame) bool { return known.IsIdleSite(f.Site) })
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
