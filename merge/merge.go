// Package merge decides which C frame runs each Python frame. It works on
// addresses that both stacks agree on, never by counting, and reads only the copy of the stack that it is given.
//
// Begin reading at [Merge]. anchor.go pairs the frames of 3.11 and later, and align.go the frames of earlier versions.
package merge

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// Evidence is why a Python frame was paired with a C frame.
type Evidence uint8

// The kinds of evidence, strongest first.
const (
	Unpaired   Evidence = iota // the frame has no address
	ByAddress                  // the interpreter holds an address inside the C frame
	ByRegister                 // a register of the C frame holds the Python frame
	BySlot                     // a word on the C frame's stack does
	ByOrder                    // no other C frame is left for it
)

func (e Evidence) String() string { return [...]string{"", "address", "register", "slot", "order"}[e] }

// An Entry is one frame of the merged stack.
type Entry struct {
	// Native is the C frame or, for a Python frame, the C frame that runs it. It is nil if that is not known.
	Native *native.Frame
	// Python is nil for a C frame.
	Python *cpython.Frame
	// Eval marks a C frame of the eval function.
	Eval     bool
	Evidence Evidence
}

// A Stack is one thread's frames.
type Stack struct {
	// Entries is outermost first. An eval frame is followed by the Python frames that it runs.
	Entries []Entry
	// Base is the CFA of the outermost eval frame, or 0 if there is none or another may lie beyond a gap.
	// In a greenlet, Base is still that of the thread's outermost eval frame, which is not among Entries.
	Base native.Addr
	// Doubt says how the two stacks contradict each other, if they do.
	Doubt string
}

// A pairing places one Python frame.
type pairing struct {
	frame *cpython.Frame
	// host is the index of the C frame that the Python frame follows. Without evidence, host is only a place in the order.
	host     int
	evidence Evidence
}

type merger struct {
	native.Stack
	mem   native.Memory
	eval  []bool
	doubt string
}

// Merge interleaves a thread's C stack with its chains, one for each
// interpreter that it runs. mem is a copy of the C stack.
func Merge(stack native.Stack, chains []cpython.Chain, mem native.Memory) Stack {
	m := merger{Stack: stack, mem: mem, eval: make([]bool, len(stack.Frames))}
	for i := range stack.Frames {
		m.eval[i] = stack.Frames[i].Anchored
	}
	if stack.Switching {
		chains = nil
		m.doubt = "it was caught switching between greenlets"
	}
	var pairs []pairing
	for _, chain := range chains {
		pairs = slices.Grow(pairs, len(chain.Frames))
		hosts := m.locate(chain.Anchors)
		if chain.Anchored {
			pairs = m.pairByAnchor(pairs, chain, hosts)
		} else {
			pairs = m.pairByValue(pairs, chain, hosts, len(chains) == 1)
		}
	}
	if len(chains) > 1 {
		slices.SortStableFunc(pairs, func(a, b pairing) int { return a.host - b.host })
	}
	return Stack{Entries: m.interleave(pairs), Base: m.base(pairs), Doubt: m.doubt}
}

// interleave turns both lists, which are innermost first, into one list that is outermost first.
func (m *merger) interleave(pairs []pairing) []Entry {
	entries := make([]Entry, 0, len(m.Frames)+len(pairs))
	leftover := m.leftovers(pairs)
	for i := len(m.Frames); i >= 0; i-- {
		if i < len(m.Frames) && !leftover[i] {
			entries = append(entries, Entry{Native: &m.Frames[i], Eval: m.eval[i]})
		}
		for ; len(pairs) > 0 && pairs[len(pairs)-1].host >= i; pairs = pairs[:len(pairs)-1] {
			pair := pairs[len(pairs)-1]
			entry := Entry{Python: pair.frame, Evidence: pair.evidence}
			if pair.evidence != Unpaired {
				entry.Native = &m.Frames[pair.host]
			}
			entries = append(entries, entry)
		}
	}
	return entries
}

// leftovers finds the frames of calls that have returned. Before 3.10 there are no anchors by which the unwinder could
// have told. Such a run of frames begins with a search, leads only to another gap, and has eval frames that run nothing.
func (m *merger) leftovers(pairs []pairing) map[int]bool {
	if len(pairs) == 0 || !slices.ContainsFunc(m.Frames, hasGap) {
		return nil
	}
	runsPython := map[int]bool{}
	for _, pair := range pairs {
		if pair.evidence != Unpaired {
			runsPython[pair.host] = true
		}
	}
	leftover := map[int]bool{}
	for start := 0; start < len(m.Frames); {
		end := start + 1
		for end < len(m.Frames) && !m.Frames[end].Gap {
			end++
		}
		reachesFirstFrame := m.Complete && end == len(m.Frames)
		live := reachesFirstFrame || m.Frames[start].Method != native.ByScan
		for i := start; i < end; i++ {
			live = live || runsPython[i] || m.Frames[i].Signal
		}
		if !live && slices.Contains(m.eval[start:end], true) {
			for i := start; i < end; i++ {
				leftover[i] = true
			}
		}
		start = end
	}
	return leftover
}

func hasGap(f native.Frame) bool { return f.Gap }

// base is used as a collector's bound, so a value that may be too low is worse than none.
func (m *merger) base(pairs []pairing) native.Addr {
	// A greenlet's own eval frames would not bound the other greenlets that the thread switches to.
	if m.Host != nil {
		return Merge(*m.Host, nil, m.mem).Base
	}
	outermost := len(m.eval) - 1
	for outermost >= 0 && !m.eval[outermost] {
		outermost--
	}
	if outermost < 0 {
		return 0
	}
	if len(pairs) > 0 {
		last := pairs[len(pairs)-1]
		if last.evidence == Unpaired && last.host >= outermost {
			return 0
		}
		if last.host == outermost {
			return m.Frames[outermost].CFA
		}
	}
	if !m.Complete || slices.ContainsFunc(m.Frames[outermost+1:], hasGap) {
		return 0
	}
	return m.Frames[outermost].CFA
}
