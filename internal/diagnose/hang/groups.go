package hang

import (
	"cmp"
	"path"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// groupBy groups the nodes for which key gives a key, in order of first appearance.
func groupBy[Key comparable](nodes []*node, key func(*node) (Key, bool)) [][]*node {
	var groups [][]*node
	index := map[Key]int{}
	for _, n := range nodes {
		k, chosen := key(n)
		if !chosen {
			continue
		}
		at, seen := index[k]
		if !seen {
			at = len(groups)
			index[k] = at
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], n)
	}
	return groups
}

// byLock groups the chosen waiters by the lock that they wait for.
func (g *graph) byLock(chosen func(waiter *node) bool) [][]*node {
	type lock struct {
		id    lockID
		owner *node
		kind  report.WaitKind
	}
	return groupBy(g.waiters, func(n *node) (lock, bool) {
		if !chosen(n) || !known.IsLock(n.wait) {
			return lock{}, false
		}
		id := lockOf(n.Process, cmp.Or(n.wait.Lock, report.LockID{Offset: n.wait.Address}))
		if n.wait.OwnerPID != 0 {
			id = lockID{host: n.Process.Host} // the owner tells such locks apart
		}
		return lock{id, n.owner, n.wait.Kind}, true
	})
}

// bySpot groups the nodes that are on one line and do the same, the largest group first.
func (g *graph) bySpot(nodes []*node, doing func(*node) string) [][]*node {
	type spot struct {
		file  string
		line  int
		doing string
	}
	groups := groupBy(nodes, func(n *node) (spot, bool) {
		var s spot
		if n.wait != nil && n.wait.Peer != nil {
			s.doing = n.wait.Peer.Address // the words would have each waiter's own time
		} else {
			s.doing = doing(n)
		}
		if frame := g.lineOf(n); frame != nil {
			s.file = path.Base(frame.File)
			s.line = frame.Line
		}
		return s, true
	})
	slices.SortStableFunc(groups, func(a, b []*node) int { return len(b) - len(a) })
	return groups
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func filter[T any](items []T, holds func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if holds(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// distinctHolders lists each holder of a semaphore or a pool's connections once.
func (n *node) distinctHolders() []*node { return slices.Compact(slices.Clone(n.holders)) }

func byTimeWaited(a, b *node) int { return cmp.Compare(a.waited(), b.waited()) }

func shortestWait(nodes []*node) float64 { return slices.MinFunc(nodes, byTimeWaited).waited() }

func longestWait(nodes []*node) float64 { return slices.MaxFunc(nodes, byTimeWaited).waited() }

func sortLargestFirst(findings []*report.Finding) {
	size := func(f *report.Finding) int { return len(f.TIDs) + len(f.Tasks) }
	slices.SortStableFunc(findings, func(a, b *report.Finding) int { return size(b) - size(a) })
}
