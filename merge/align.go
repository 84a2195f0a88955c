package merge

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

const (
	// maxAlignment bounds the table of the exact alignment, in cells.
	maxAlignment = 1 << 22
	maxSlots     = 512
)

// pairByValue is for 3.10 and earlier, where an eval frame is known by holding
// the address of its Python frame. Neighbouring C frames may hold stale copies, so the
// two lists are aligned as a whole. alone says that no other chain shares the stack.
func (m *merger) pairByValue(pairs []pairing, chain cpython.Chain, hosts []host, alone bool) []pairing {
	if len(chain.Frames) == 0 {
		return pairs
	}
	a := alignment{merger: m, frames: chain.Frames}
	for _, h := range hosts {
		if h.found {
			a.evals = append(a.evals, h.index)
		}
	}
	// 3.10 may publish a frame just before its anchor, and withdraw it just after.
	anchored := len(a.evals)
	for i, isEval := range m.eval {
		if isEval && (anchored == 0 || m.Frames[i].Interrupted) {
			a.evals = append(a.evals, i)
		}
	}
	slices.Sort(a.evals)
	a.evals = slices.Compact(a.evals)
	matches := a.align()
	if alone {
		a.fillByOrder(matches)
	}
	// A frame with no C frame of its own is placed inside its caller's.
	first := len(pairs)
	place := len(m.Frames)
	pairs = append(pairs, make([]pairing, len(matches))...)
	for i := len(matches) - 1; i >= 0; i-- {
		pair := pairing{frame: &chain.Frames[i], host: place, evidence: matches[i].evidence}
		if pair.evidence != Unpaired {
			place = a.evals[matches[i].eval]
			pair.host = place
		} else if chain.Frames[i].Suspended && i > 0 {
			// A generator that passes on a throw(). Later versions give such a generator to its caller's eval frame too.
			if place == len(m.Frames) {
				place = a.justOutside(matches)
			}
			pair.host = place
			if place < len(m.Frames) {
				pair.evidence = ByOrder
			}
		}
		pairs[first+i] = pair
	}
	return pairs
}

// justOutside returns the C frame of the eval call around all that are matched.
// In 3.9 the chain ends at a generator that passes on a throw().
func (a *alignment) justOutside(matches []match) int {
	for _, m := range slices.Backward(matches) {
		if m.evidence != Unpaired && m.eval+1 < len(a.evals) {
			return a.evals[m.eval+1]
		}
		if m.evidence != Unpaired {
			break
		}
	}
	return len(a.Frames)
}

type alignment struct {
	*merger
	frames []cpython.Frame
	evals  []int // indexes of C frames
}

type match struct {
	eval     int
	evidence Evidence
}

// weigh says how strongly an eval frame claims a Python frame.
func (a *alignment) weigh(frame, eval int) (int32, Evidence) {
	python := &a.frames[frame]
	c := &a.Frames[a.evals[eval]]
	var weight int32
	var evidence Evidence
	switch {
	case c.Kept != nil && slices.Contains(c.Kept.Values, python.Addr):
		weight = 8
		evidence = ByRegister
	case a.holdsInSlot(c, python.Addr):
		weight = 6
		evidence = BySlot
	case c.Kept != nil && c.Kept.All || python.Suspended:
		return 0, Unpaired
	// Some registers are not known, and the Python frame's address may be in one of them.
	case frame == 0 && eval == 0 && !c.Interrupted:
		weight = 7
		evidence = ByOrder
	case len(a.frames) == len(a.evals):
		weight = 5
		evidence = ByOrder
	default:
		return 0, Unpaired
	}
	// In a prologue or epilogue the registers are still, or again, the caller's.
	if c.Interrupted {
		weight = 4
	}
	if python.Suspended {
		weight -= 3
	}
	return weight, evidence
}

func (a *alignment) holdsInSlot(c *native.Frame, value native.Addr) bool {
	// At the top are the return address and the caller's registers.
	const word, callersWords = 8, 7
	if c.SP == 0 || c.CFA < c.SP+callersWords*word {
		return false
	}
	for slot := c.SP; slot < min(c.CFA-callersWords*word, c.SP+maxSlots*word); slot += word {
		if held, _ := native.ReadPointer(a.mem, slot); held == value {
			return true
		}
	}
	return false
}

// align finds the heaviest pairing that keeps the order of both lists.
func (a *alignment) align() []match {
	matches := make([]match, len(a.frames))
	frames := len(a.frames)
	evals := len(a.evals)
	if frames == evals && a.alignDiagonal(matches) {
		return matches
	}
	clear(matches)
	// The lists differ only here and there, so the search keeps to a band around the diagonal.
	const slack = 4
	low := min(evals-frames, 0) - slack
	high := max(evals-frames, 0) + slack
	if frames*(high-low+1) > maxAlignment {
		a.alignGreedily(matches)
		return matches
	}
	a.alignInBand(matches, low, high)
	return matches
}

// alignDiagonal pairs the two lists one to one, and reports whether every pair has evidence.
func (a *alignment) alignDiagonal(matches []match) bool {
	for i := range matches {
		_, evidence := a.weigh(i, i)
		matches[i] = match{i, evidence}
		if evidence == Unpaired {
			return false
		}
	}
	return true
}

// alignInBand considers only pairs with low <= eval-frame <= high.
func (a *alignment) alignInBand(matches []match, low, high int) {
	width := high - low + 1
	table := make([]int32, len(a.frames)*width)
	// best is the weight of the best pairing of the two lists from these indexes outwards.
	best := func(frame, eval int) int32 {
		inLists := frame < len(a.frames) && eval < len(a.evals)
		inBand := eval-frame >= low && eval-frame <= high
		if !inLists || !inBand {
			return 0
		}
		return table[frame*width+eval-frame-low]
	}
	for frame := len(a.frames) - 1; frame >= 0; frame-- {
		for eval := min(frame+high, len(a.evals)-1); eval >= max(frame+low, 0); eval-- {
			weight, _ := a.weigh(frame, eval)
			table[frame*width+eval-frame-low] = max(best(frame+1, eval), best(frame, eval+1), weight+best(frame+1, eval+1))
		}
	}
	frame := 0
	eval := 0
	for best(frame, eval) > 0 {
		// On a tie the outer eval frame wins: an inner eval frame may not have begun.
		switch best(frame, eval) {
		case best(frame, eval+1):
			eval++
		case best(frame+1, eval):
			frame++
		default:
			_, evidence := a.weigh(frame, eval)
			matches[frame] = match{eval, evidence}
			frame++
			eval++
		}
	}
}

// alignGreedily is for lists that are both long and far from equal, such as a
// deep greenlet's on a deep parent. It goes from the innermost, and looks only a little ahead.
func (a *alignment) alignGreedily(matches []match) {
	const lookAhead = 4
	next := 0
	for frame := range a.frames {
		var heaviest int32
		for eval := next; eval < min(next+lookAhead, len(a.evals)); eval++ {
			if weight, evidence := a.weigh(frame, eval); weight > heaviest {
				heaviest = weight
				matches[frame] = match{eval, evidence}
			}
		}
		if heaviest > 0 {
			next = matches[frame].eval + 1
		}
	}
}

// fillByOrder pairs what lies between two matches, if both lists have as many frames there and no gap could hide a frame.
func (a *alignment) fillByOrder(matches []match) {
	frame := 0
	eval := 0
	for end := 0; end <= len(matches); end++ {
		if end < len(matches) && matches[end].evidence == Unpaired {
			continue
		}
		endEval := len(a.evals)
		if end < len(matches) {
			endEval = matches[end].eval
		}
		if end > frame && end-frame == endEval-eval && a.unbroken(eval-1, endEval) {
			for i := range end - frame {
				matches[frame+i] = match{eval + i, ByOrder}
			}
		}
		frame = end + 1
		eval = endEval + 1
	}
}

// unbroken reports whether all C frames between two eval frames are known. inner may be -1, and outer may be len(a.evals).
func (a *alignment) unbroken(inner, outer int) bool {
	from := 0
	to := len(a.Frames)
	if inner >= 0 {
		from = a.evals[inner] + 1
	}
	if outer < len(a.evals) {
		to = a.evals[outer] + 1
	} else if !a.Complete {
		return false
	}
	return !slices.ContainsFunc(a.Frames[from:to], hasGap)
}
