package merge

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// A host is the C frame that holds an anchor. If no frame does, index is where the frame would be in the order.
type host struct {
	index int
	found bool
}

// locate finds each anchor's C frame. Both lists are innermost first, so one pass
// does it, also when a signal stack makes the addresses jump.
func (m *merger) locate(anchors []native.Addr) []host {
	hosts := make([]host, len(anchors))
	named := slices.Contains(m.eval, true)
	from := 0
	misses := 0
	for i, anchor := range anchors {
		// Past a few misses the chain is not of this stack, and searching on would be quadratic.
		const maxMisses = 64
		hosts[i] = host{index: len(m.Frames)}
		if misses < maxMisses {
			hosts[i] = m.hostOf(anchor, from)
		}
		h := &hosts[i]
		switch {
		case h.index == len(m.Frames):
			misses++
		case !h.found:
			from = h.index
		case named && !m.eval[h.index]:
			// greenlet keeps such a record in a frame of its own, outside any eval frame.
			h.found = false
			from = h.index
		default:
			m.eval[h.index] = true
			from = h.index + 1
		}
	}
	return hosts
}

func (m *merger) hostOf(anchor native.Addr, from int) host {
	for i := from; i < len(m.Frames); i++ {
		frame := &m.Frames[i]
		low := frame.SP
		high := frame.CFA
		if low == 0 && i > 0 { // found from its anchor alone
			low = min(m.Frames[i-1].SP, high-1<<16)
		}
		if high == 0 && frame.Anchored && i+1 < len(m.Frames) {
			high = m.Frames[i+1].SP
		}
		if !frame.Signal && low <= anchor && anchor < high {
			return host{i, true}
		}
		isBelowFrame := i > 0 && m.Frames[i-1].SP <= anchor && anchor < frame.SP
		if frame.Gap && isBelowFrame {
			return host{i, false}
		}
	}
	return host{index: len(m.Frames)}
}

// nextEval returns the next eval frame, which is the likeliest place for Python frames whose anchor was not reached.
// taken says that the frame at from already runs a Python frame.
func (m *merger) nextEval(from int, taken bool) int {
	if taken {
		from++
	}
	if at := slices.Index(m.eval[min(from, len(m.eval)):], true); at >= 0 {
		return from + at
	}
	return len(m.Frames)
}

// pairByAnchor is for 3.11 and later, where each frame comes with an anchor.
func (m *merger) pairByAnchor(pairs []pairing, chain cpython.Chain, hosts []host) []pairing {
	next := 0
	floor := 0
	for i := range chain.Frames {
		frame := &chain.Frames[i]
		for next < len(hosts) && chain.Anchors[next] != frame.Anchor {
			next++
		}
		pair := pairing{frame: frame, host: len(m.Frames)}
		if next < len(hosts) {
			pair.host = max(hosts[next].index, floor)
			if hosts[next].found && pair.host == hosts[next].index {
				pair.evidence = ByAddress
			} else if m.Complete && (pair.host == len(m.Frames) || !m.Frames[pair.host].Gap) {
				m.doubt = "the interpreter's frames do not match the C stack"
			}
		}
		if frame.Anchor == 0 && floor < len(m.Frames) {
			pair.host = m.nextEval(floor, i > 0 && pairs[len(pairs)-1].evidence != Unpaired)
		}
		floor = pair.host
		pairs = append(pairs, pair)
	}
	return pairs
}
