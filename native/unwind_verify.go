package native

import "slices"

// A search may land on a leftover. Sound steps from a leftover lead through more leftovers, and join the live stack at
// a call through a pointer, which could have called anything. So the run of frames that follows a search is verified
// from the outside in: from a frame that is known to be live, along named calls.

// verify drops the frames that rest on nothing but a search, and marks the frames that have some evidence but no proof.
func (w *walk) verify(hasAnchors bool) {
	frames := w.stack.Frames
	if !slices.ContainsFunc(frames, func(f Frame) bool { return w.isGuess(&f) }) {
		return
	}
	kept := frames[:1] // the innermost frame comes from the registers
	for start := 1; start < len(frames); {
		callee := &kept[len(kept)-1]
		if !w.isGuess(&frames[start]) || w.isRecordedAtSP(&frames[start], callee) {
			kept = append(kept, frames[start])
			start++
			continue
		}
		end, reachedLive := w.endOfRun(start, hasAnchors)
		verified := end
		if reachedLive {
			verified = w.innermostVerified(start, end)
		}
		doubtful := frames[start:verified]
		dropped := w.countUnsupported(doubtful, callee, reachedLive)
		for i := range doubtful {
			doubtful[i].Unverified = true
		}
		firstKept := start + dropped
		if dropped > 0 && firstKept < len(frames) {
			frames[firstKept].Gap = true
		}
		if reachedLive {
			frames[verified].Unverified = false
			end++
		}
		kept = append(kept, frames[firstKept:end]...)
		start = end
	}
	w.stack.Frames = kept
}

// innermostVerified follows named calls inwards from a live frame, no further than start. It returns a frame's index.
func (w *walk) innermostVerified(start, live int) int {
	frames := w.stack.Frames
	verified := live
	if live > start && !frames[live].Anchored {
		verified-- // a thread's first frame makes only one call
	}
	for verified > start {
		callee := w.extentOf(w.site(frames[verified-1].Site()))
		if !w.surelyCalled(frames[verified].PC, callee) {
			break
		}
		verified--
	}
	return verified
}

// isGuess is true of a frame that may be a leftover. On arm64 all code keeps frame records, so a frame pointer there
// always leads to a live frame.
func (w *walk) isGuess(f *Frame) bool {
	mayLandOnLeftover := f.Method == ByScan || f.Method == ByFramePointer && !w.abi.hasLinkRegister()
	return f.Unverified || f.Gap && mayLandOnLeftover
}

// isRecordedAtSP is for the frame that was found above a leaf whose link register is not known. The frame record at the
// leaf's sp belongs to the leaf's lost caller, so the frame that the record names is live.
func (w *walk) isRecordedAtSP(f, callee *Frame) bool {
	if !w.isLeaf(callee) {
		return false
	}
	saved, _ := ReadPointer(w.mem, callee.SP+wordSize)
	return saved&w.codeMask == f.PC
}

// isLeaf is true of a frame that may have its return address in the link register, and no part of the stack.
func (w *walk) isLeaf(f *Frame) bool { return w.abi.hasLinkRegister() && f.Method == ByRegisters }

// endOfRun follows the frames from a guess to a frame that is known to be live, or else to the next search.
func (w *walk) endOfRun(start int, hasAnchors bool) (end int, reachedLive bool) {
	frames := w.stack.Frames
	for end = start; end < len(frames); end++ {
		f := &frames[end]
		if end > start && f.Gap && f.Method != ByFramePointer {
			return end, false
		}
		isLiveEval := f.Anchored && (f.holdsAnchor || !hasAnchors || f.CFA == 0)
		isThreadsFirst := end == len(frames)-1 && w.stack.Complete
		if isLiveEval || isThreadsFirst {
			return end, true
		}
	}
	return end, false
}

// countUnsupported returns how many of some unverified frames, from the innermost, have no evidence at all. callee is
// the next frame inwards.
func (w *walk) countUnsupported(frames []Frame, callee *Frame, reachedLive bool) int {
	if len(frames) == 0 || !frames[0].Gap {
		return 0
	}
	if reachedLive && frames[0].Method == ByFramePointer {
		return 0
	}
	// A leaf has no frame of its own in which leftovers could lie.
	if w.callsInto(frames[0].PC, callee) || w.isLeaf(callee) {
		return 0
	}
	// The kernel's record of a signal is the only trace of where a crash was, so it is kept.
	if signal := slices.IndexFunc(frames, func(f Frame) bool { return f.Signal }); signal >= 0 {
		return signal
	}
	// The eval function makes its calls through pointers, by way of helpers in its own module.
	count := len(frames)
	if reachedLive && len(w.anchors.Function) > 0 {
		module, _ := w.layout.codeAt(w.anchors.Function[0].Start)
		for count > 0 && frames[count-1].Module == module {
			count--
		}
	}
	return count
}

// callsInto reports whether the call before a return address names the function of an unbounded frame. If the frame's
// file is missing, a call of any function in its module counts.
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
