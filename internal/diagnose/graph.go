package diagnose

import (
	"cmp"
	"slices"

	"github.com/pystackx/pystackx/report"
)

// A node is a thread or a task in the graph of waits. It can go on once all that it needs can. A third sort of node
// stands for a choice among others, such as a pool's workers, and can go on once any of them can.
type node struct {
	process *report.Process
	// thread or task is set, unless it is a choice.
	thread *report.Thread
	task   *report.Task
	// wait is the thread's or task's, or a copy with the owner that was inferred.
	wait   *report.Wait
	frames []report.Frame

	needs, neededBy []*node
	// rank is its place in the graph's list. lacking is how many of its needs have not been found able to go on.
	rank, lacking int
	// owner is the one who can end its wait. holders are those that have a semaphore, or a pool's connections.
	owner   *node
	holders []*node
	// loop is the thread that runs a task.
	loop *node
	// cancellable is set for a task that has a time-out, or is awaited by one that has.
	cancellable bool
	// stuckIn is the deadlock that it is part of, or waits for.
	stuckIn *report.Finding
}

func (n *node) isChoice() bool { return n.thread == nil && n.task == nil }

func (n *node) waitsFor(kinds ...report.WaitKind) bool {
	return n.wait != nil && slices.Contains(kinds, n.wait.Kind)
}

func (n *node) holds() ([]report.LockID, []report.Suspended) {
	if n.task != nil {
		return n.task.Holds, n.task.HeldIn
	}
	return n.thread.Holds, n.thread.HeldIn
}

// A processID tells apart the processes of different machines.
type processID struct {
	host string
	pid  int
}

// A partyID has the process, since forked workers, and the cores of different containers, have the same ids and addresses.
type partyID struct {
	process *report.Process
	report.Party
}

// A lockID is a [report.LockID] with the machine, or the process, within which it holds.
type lockID struct {
	report.LockID
	host    string
	process *report.Process
}

func lockOf(p *report.Process, lock report.LockID) lockID {
	if lock.Inode == 0 {
		return lockID{LockID: lock, process: p}
	}
	return lockID{LockID: lock, host: p.Host}
}

type graph struct {
	// nodes has the threads in order of id, and then the tasks.
	nodes, choices []*node
	processes      []*report.Process
	byPID          map[processID]*report.Process
	threads        map[*report.Process][]*node
	parties        map[partyID]*node
	holders        map[lockID][]*node
	// timedOut says that the processes have had all the time that they were given.
	timedOut bool
	watched  float64
	inferred map[*report.Wait]Owner
}

func newGraph(r *report.Report) *graph {
	g := &graph{
		processes: r.All(), byPID: map[processID]*report.Process{}, threads: map[*report.Process][]*node{},
		parties: map[partyID]*node{}, holders: map[lockID][]*node{}, inferred: map[*report.Wait]Owner{},
		timedOut: r.Hang != nil && r.Hang.Reason != report.Requested, watched: r.WatchSeconds,
	}
	for _, p := range g.processes {
		g.byPID[processID{p.Host, p.PID}] = p
		for _, t := range p.Threads {
			if t.State != report.Exited {
				g.addThread(&node{process: p, thread: t, wait: t.Wait, frames: t.Frames})
			}
		}
	}
	slices.SortStableFunc(g.nodes, func(a, b *node) int { return a.thread.TID - b.thread.TID })
	for _, p := range g.processes {
		for _, t := range p.Tasks {
			n := &node{process: p, task: t, wait: t.Wait, frames: t.Frames, loop: g.party(p, report.Party{TID: t.TID})}
			g.nodes = append(g.nodes, n)
			g.parties[partyID{p, report.Party{Task: t.ID}}] = n
		}
	}
	for i, n := range g.nodes {
		n.rank = i
		held, _ := n.holds()
		for _, lock := range held {
			g.holders[lockOf(n.process, lock)] = append(g.holders[lockOf(n.process, lock)], n)
		}
	}
	g.findOwners()
	g.link()
	return g
}

func (g *graph) addThread(n *node) {
	p := n.process
	g.nodes, g.threads[p] = append(g.nodes, n), append(g.threads[p], n)
	g.parties[partyID{p, report.Party{TID: n.thread.TID}}] = n
	if id := (partyID{p, report.Party{Pool: n.thread.Pool}}); n.thread.Pool != 0 && !p.SomeThreads {
		if g.parties[id] == nil {
			g.parties[id] = g.choice(p, nil)
		}
		g.parties[id].needs = append(g.parties[id].needs, n)
	}
}

func (g *graph) party(p *report.Process, party report.Party) *node {
	return g.parties[partyID{p, party}]
}

// processOf returns one of the same machine as n, or nil. A pid of 0 stands for n's own.
func (g *graph) processOf(n *node, pid int) *report.Process {
	if pid == 0 || pid == n.process.PID {
		return n.process
	}
	return g.byPID[processID{n.process.Host, pid}]
}

func (g *graph) mainThread(p *report.Process) *node {
	if p == nil {
		return nil
	}
	return g.party(p, report.Party{TID: p.PID})
}

func (g *graph) choice(p *report.Process, among []*node) *node {
	n := &node{process: p, needs: among}
	g.choices = append(g.choices, n)
	return n
}

// findOwners takes a wait for a process as one for its main thread. Any thread may release a file lock, so there it
// must be the only one.
func (g *graph) findOwners() {
	for _, n := range g.nodes {
		if n.wait == nil {
			continue
		}
		if n.wait.Lock != (report.LockID{}) {
			g.inferOwner(n)
		}
		w := n.wait
		owner := g.party(g.processOf(n, w.OwnerPID), report.Party{TID: cmp.Or(w.OwnerTID, w.OwnerPID), Task: w.OwnerTask})
		if owner != nil && (w.Kind != report.OnFileLock || len(owner.process.Threads) == 1 && !owner.process.SomeThreads) {
			n.owner = owner
		}
	}
}

// inferOwner names a lock's holder if exactly one thread or task seems to have it.
func (g *graph) inferOwner(n *node) {
	holders := g.holders[lockOf(n.process, n.wait.Lock)]
	if n.waitsFor(report.OnSemaphore, report.OnConnection) {
		n.holders = holders
		return
	}
	// One thread's entries come together. A forked child has its parent's with blocks on its stack.
	if len(holders) == 0 || holders[0] != holders[len(holders)-1] || n.wait.OwnerTask != 0 && !n.wait.Inferred ||
		holders[0] == n && n.wait.Kind == report.OnProcessLock {
		return
	}
	var owner Owner
	if holder := holders[0]; holder.task != nil && holder.process == n.process {
		owner.Task = holder.task.ID
	} else if holder.thread != nil {
		owner.TID = holder.thread.TID
	}
	if holders[0].process != n.process {
		owner.PID = holders[0].process.PID
	}
	wait := *n.wait
	owner.Set(&wait)
	g.inferred[n.wait] = owner
	n.wait = &wait
}

func (g *graph) link() {
	for _, n := range g.nodes {
		if n.task != nil && n.wait != nil && n.wait.Timed {
			g.cancel(n)
		}
	}
	semaphores := map[lockID]*node{}
	for _, n := range g.nodes {
		if n.loop != nil {
			n.needs = append(n.needs, n.loop)
		}
		if !n.cancellable && (n.wait == nil || !n.wait.Timed) {
			n.needs = append(n.needs, g.blockers(n, semaphores)...)
		}
	}
	for _, n := range slices.Concat(g.nodes, g.choices) {
		for _, needed := range n.needs {
			needed.neededBy = append(needed.neededBy, n)
		}
	}
}

func (g *graph) cancel(n *node) {
	for pending := []*node{n}; len(pending) > 0; pending = pending[1:] {
		if at := pending[0]; !at.cancellable {
			at.cancellable, pending = true, append(pending, g.awaitedBy(at)...)
		}
	}
}

func (g *graph) awaitedBy(n *node) (tasks []*node) {
	for _, id := range n.task.Awaits {
		if task := g.party(n.process, report.Party{Task: id}); task != nil {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// blockers returns all that must go on for a wait with no time-out to end. What is not known is taken to be able to.
func (g *graph) blockers(n *node, semaphores map[lockID]*node) (blockers []*node) {
	switch w := n.wait; {
	case w == nil && n.task != nil:
		return g.awaitedBy(n)
	case w == nil:
		return nil
	case n.owner != nil:
		return []*node{n.owner}
	case w.Kind == report.OnPipe:
		return g.writersOf(n)
	case w.Kind == report.OnSemaphore && len(n.holders) >= max(w.Size, 1) && !n.process.SomeThreads && !n.process.TasksUnread:
		id := lockOf(n.process, w.Lock)
		if semaphores[id] == nil {
			semaphores[id] = g.choice(n.process, n.holders)
		}
		return []*node{semaphores[id]}
	}
	for _, parties := range n.wait.Needs {
		var among []*node
		for _, party := range parties {
			among = append(among, g.party(n.process, party))
		}
		switch {
		case len(among) == 0 || slices.Contains(among, nil):
		case len(among) == 1:
			blockers = append(blockers, among[0])
		default:
			blockers = append(blockers, g.choice(n.process, among))
		}
	}
	return blockers
}

// writersOf passes over a pipe that only its reader has, which is how programs wait for a signal.
func (g *graph) writersOf(n *node) []*node {
	var threads []*node
	others := false
	if n.wait.ExitedPID != 0 {
		return nil // that is the better explanation
	}
	for _, writer := range n.wait.Others {
		p := g.processOf(n, writer.PID)
		if p == nil || p.SomeThreads || p.HandlesSignals {
			return nil
		}
		threads = append(threads, g.threads[p]...)
		others = others || p != n.process
	}
	if !others {
		return nil
	}
	return []*node{g.choice(n.process, threads)}
}
