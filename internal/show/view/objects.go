package view

import (
	"slices"

	"github.com/pystackx/pystackx/internal/party"
	"github.com/pystackx/pystackx/report"
)

// An object is what tells two waits of one kind apart.
type object struct {
	name               string
	address            report.Addr
	inode              uint64
	ownerTID, ownerPID int
}

// objectOf takes all connections to one address as one object.
func objectOf(p party.Party) object {
	wait := p.Wait()
	switch {
	case wait == nil:
		return object{}
	case wait.Peer != nil:
		return object{name: wait.Peer.Address}
	case wait.Lock.Inode != 0:
		return object{inode: wait.Lock.Inode, address: wait.Lock.Offset}
	}
	return object{name: wait.Name, address: wait.Address, ownerTID: wait.OwnerTID, ownerPID: wait.OwnerPID}
}

// differs is true if the members do not all wait for one object.
func (g Group) differs() bool {
	first := objectOf(g[0])
	return slices.ContainsFunc(g, func(p party.Party) bool { return objectOf(p) != first })
}

// Up to these many members that each have an object to themselves are shown apart. More stay together, as do the
// threads of a server that has one for each client.
const (
	mostApart = 4
	// mostTaskStacksApart is less, because most tasks have an event or a future of their own.
	mostTaskStacksApart = 1
)

// splitByObject parts the members that wait for different things.
func splitByObject(groups []Group, mostAlone int) (split []Group) {
	for _, g := range groups {
		objects := newNumbering[object](len(g))
		parts := partition(g, func(p party.Party) int { return objects.of(objectOf(p)) })
		split = append(split, joinLoners(parts, mostAlone)...)
	}
	return split
}

// joinLoners makes one last group of the groups of one, if there are more than mostAlone of them.
func joinLoners(parts []Group, mostAlone int) []Group {
	isAlone := func(part Group) bool { return len(part) == 1 }
	alone := make(Group, 0, len(parts))
	for _, part := range parts {
		if isAlone(part) {
			alone = append(alone, part[0])
		}
	}
	if len(alone) <= mostAlone {
		return parts
	}
	return append(slices.DeleteFunc(parts, isAlone), alone)
}

// splitAcross is [splitByObject] for processes that each have their own locks. It takes the first object of every
// process as one, then the second, and so on.
func splitAcross(groups []Group) (split []Group) {
	for _, g := range groups {
		split = append(split, joinLoners(partition(g, newMatcher(len(g)).numberOf), mostApart)...)
	}
	return split
}

// A matcher gives one number to the objects that correspond in different processes.
type matcher struct {
	numbers map[objectIn]int
	// objectsSeen counts each process's own objects, and numberOfNth has the number of every process's first,
	// second and so on.
	objectsSeen map[*report.Process]int
	numberOfNth []int
	nextNumber  int
}

// An objectIn has no process if the object is the same for all.
type objectIn struct {
	object
	process *report.Process
}

func newMatcher(parties int) *matcher {
	return &matcher{numbers: make(map[objectIn]int, parties), objectsSeen: map[*report.Process]int{}}
}

func (m *matcher) numberOf(p party.Party) int {
	key := objectIn{object: objectOf(p), process: p.Process}
	if isSharedByProcesses(p.Wait()) {
		key.process = nil
	}
	number, seen := m.numbers[key]
	if !seen {
		number = m.numberOfNew(key.process)
		m.numbers[key] = number
	}
	return number
}

func (m *matcher) numberOfNew(process *report.Process) int {
	if process != nil {
		nth := m.objectsSeen[process]
		m.objectsSeen[process]++
		if nth < len(m.numberOfNth) {
			return m.numberOfNth[nth]
		}
		m.numberOfNth = append(m.numberOfNth, m.nextNumber)
	}
	m.nextNumber++
	return m.nextNumber - 1
}

// isSharedByProcesses is true of a wait for something that has the same name in every process.
func isSharedByProcesses(wait *report.Wait) bool {
	return wait != nil && (wait.Peer != nil || wait.Kind == report.OnFileLock)
}
