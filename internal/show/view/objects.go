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
		split = append(split, g.splitBy(objectOf, mostAlone)...)
	}
	return split
}

func (g Group) splitBy(objectOf func(party.Party) object, mostAlone int) []Group {
	parts := partition(g, objectOf)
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
		ordinals := map[*report.Process]map[object]int{}
		parts := g.splitBy(func(p party.Party) object {
			awaited := objectOf(p)
			if isSharedByProcesses(p.Wait()) {
				return awaited
			}
			ofProcess := ordinals[p.Process]
			if ofProcess == nil {
				ofProcess = map[object]int{}
				ordinals[p.Process] = ofProcess
			}
			ordinal, seen := ofProcess[awaited]
			if !seen {
				ordinal = len(ofProcess)
				ofProcess[awaited] = ordinal
			}
			return object{address: report.Addr(ordinal)}
		}, mostApart)
		split = append(split, parts...)
	}
	return split
}

// isSharedByProcesses is true of a wait for something that has the same name in every process.
func isSharedByProcesses(wait *report.Wait) bool {
	return wait != nil && (wait.Peer != nil || wait.Kind == report.OnFileLock)
}
