package native

import "slices"

// A search may land on a call that has returned. Sound steps from there lead through more such calls,
// and join the live stack at a call through a pointer, which could have called anything. So what a
// search has found is verified from the outside in: from a frame that is known to be live, along direct calls.

// verify drops the frames that rest on nothing but a search, and marks those that have some evidence but no proof.
func (w *walk) verify(hasAnchors bool) {
	frames := w.stack.Frames
	if !slices.ContainsFunc(frames, func(f Frame) bool { return w.isGuess(&f) }) {
		return
	}
	kept := frames[:0]
	for start := 0; start < len(frames); {
		if len(kept) == 0 || !w.isGuess(&frames[start]) || w.isRecordedAtSP(&frames[start], &kept[len(kept)-1]) {
			kept = append(kept, frames[start])
			start = start + 1
			continue
		}
		end, reached := w.endOfRun(start, hasAnchors)
		verified := end
		if reached && end > start && !frames[end].Anchored {
			verified-- // a thread's first frame makes only one call
		}
		for reached && verified > start && w.surelyCalled(frames[verified].PC, w.extentOf(w.site(frames[verified-1].Site()))) {
			verified--
		}
		doubtful := frames[start:verified]
		dropped := w.unsupported(doubtful, &kept[len(kept)-1], reached)
		for i := range doubtful {
			doubtful[i].Unverified = true
		}
		if next := start + dropped; dropped > 0 && next < len(frames) {
			frames[next].Gap = true
		}
		if reached {
			frames[verified].Unverified = false
			end++
		}
		kept = append(kept, frames[start+dropped:end]...)
		start = end
	}
	w.stack.Frames = kept
}

// isGuess is true of a frame that may be a leftover. Where there is a link register, all code keeps frame records.
func (w *walk) isGuess(f *Frame) bool {
	return f.Unverified || f.Gap && (f.Method == ByScan || f.Method == ByFramePointer && w.abi.link == 0)
}

// isRecordedAtSP is for a leaf whose link register is not known. The frame record at its sp is its lost caller's.
func (w *walk) isRecordedAtSP(f, callee *Frame) bool {
	if !w.isLeaf(callee) {
		return false
	}
	saved, _ := ReadPointer(w.mem, callee.SP+wordSize)
	return saved&w.codeMask == f.PC
}

func (w *walk) isLeaf(f *Frame) bool { return w.abi.link != 0 && f.Method == ByRegisters }

// endOfRun follows the steps from a guess to a frame that is known to be live, or else to the next search.
func (w *walk) endOfRun(start int, hasAnchors bool) (end int, reached bool) {
	frames := w.stack.Frames
	for end = start; end < len(frames); end++ {
		f := &frames[end]
		if end > start && f.Gap && f.Method != ByFramePointer {
			return end, false
		}
		if f.Anchored && (f.holdsAnchor || !hasAnchors || f.CFA == 0) || end == len(frames)-1 && w.stack.Complete {
			return end, true
		}
	}
	return end, false
}

// unsupported counts the innermost of some unverified frames for which nothing speaks. callee is the frame inside them.
func (w *walk) unsupported(frames []Frame, callee *Frame, reached bool) int {
	if len(frames) == 0 || !frames[0].Gap {
		return 0
	}
	if reached && frames[0].Method == ByFramePointer || w.callsInto(frames[0].PC, callee) {
		return 0
	}
	// A leaf has no frame of its own in which leftovers could lie.
	if w.isLeaf(callee) {
		return 0
	}
	// The kernel's record of a signal is the only trace of where a crash was.
	if i := slices.IndexFunc(frames, func(f Frame) bool { return f.Signal }); i >= 0 {
		return i
	}
	// The anchored function makes its own calls through pointers, by helpers in its module.
	count := len(frames)
	if reached && len(w.anchors.Function) > 0 {
		module, _ := w.layout.codeAt(w.anchors.Function[0].Start)
		for count > 0 && frames[count-1].Module == module {
			count--
		}
	}
	return count
}

// callsInto reports whether a call names the function of a frame whose end was not found or, with no file, its module.
func (w *walk) callsInto(returnAddress Addr, callee *Frame) bool {
	if callee.CFA != 0 || callee.PC == 0 {
		return false
	}
	s := w.site(callee.Site())
	if s.module != nil && !s.module.open() {
		return w.surelyCalled(returnAddress, s.module.mapping.Range)
	}
	return w.surelyCalled(returnAddress, w.extentOf(s))
}
