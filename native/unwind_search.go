package native

const (
	maxScanned = 8 << 20
	// A candidate is believed once this many sound steps follow from it.
	convincingSteps = 24
	maxTailCalls    = 8
	maxLookAhead    = 32 << 10
	// stackAlignment is what both ABIs demand of sp at a call.
	stackAlignment = 16
	// stackArguments is the room that a frame may take, beyond what its prologue shows, for the arguments of a call.
	stackArguments = 64
)

// takeSearchStep counts a step of a search, and reports whether another may follow.
func (w *walk) takeSearchStep() bool {
	const stepsPerLook = 256
	w.searched++
	if w.searched%stepsPerLook == 0 && isGone(w.space.target) {
		w.searched = maxSearchSteps
	}
	return w.searched < maxSearchSteps
}

// scanEnd returns where a search up the stack from addr must stop.
func (w *walk) scanEnd(addr Addr) Addr {
	mapping, found := w.space.MappingFrom(addr)
	if !found || mapping.Start > addr+maxScanned {
		return addr
	}
	return min(mapping.End, addr+maxScanned)
}

// nextAnchor returns the first anchor above addr on the same stack.
func (w *walk) nextAnchor(addr Addr) (Addr, bool) {
	const maxSkipped = 8
	stack := Range{addr, w.scanEnd(addr)}
	for _, anchor := range w.anchors.Addrs[:min(len(w.anchors.Addrs), maxSkipped)] {
		if stack.Contains(anchor) {
			return anchor, true
		}
	}
	return 0, false
}

// resume searches up the stack for a caller at which unwinding can go on after frame.
func (w *walk) resume(s *site, frame *Frame, caller *position) bool {
	from := frame.SP
	if frame.CFA > from && !frame.Signal {
		from = frame.CFA
	}
	if w.resumeFrom(from, s, frame, caller) {
		return true
	}
	// The damage may be on a signal stack, while the anchors are on the thread's own stack.
	return len(w.anchors.Addrs) > 0 && w.resumeAtAnchor(w.anchors.Addrs[0], caller)
}

// resumeFrom takes the first believable candidate between an address and the next anchor.
func (w *walk) resumeFrom(from Addr, s *site, frame *Frame, caller *position) bool {
	anchor, hasAnchor := w.nextAnchor(from)
	ownsAnchor := hasAnchor && frame.Anchored && frame.CFA == 0 && !frame.Interrupted
	if ownsAnchor {
		w.passAnchor(anchor)
		from = anchor
		anchor, hasAnchor = w.nextAnchor(from + 1)
	}
	end := w.scanEnd(from)
	if hasAnchor {
		end = anchor
	}
	unbounded := w.noteUnbounded(s, frame)

	for slot := from &^ (wordSize - 1); slot < end && w.takeSearchStep(); slot += wordSize {
		if !w.candidateAt(slot, caller) {
			continue
		}
		// Most leftovers in the unbounded frame give themselves away by having called another function.
		if !unbounded.isZero() && !w.mayHaveCalled(caller.pc, unbounded) {
			continue
		}
		if !w.validateCandidate(*caller, unbounded) {
			continue
		}
		isWeak := !unbounded.isZero() && !w.surelyCalled(caller.pc, unbounded) && !w.reachesEnd(*caller)
		if isWeak {
			w.preferNamed(Range{slot, min(end, slot+maxLookAhead)}, unbounded, caller)
		}
		if w.unbounded.Contains(w.callAt(caller.pc).target) {
			w.unbounded = Range{}
		}
		if hasAnchor && w.anchors.Function.Contains(caller.site()) {
			caller.method = ByAnchor
		} else if hasAnchor && caller.sp > anchor {
			// On arm64 a frame keeps its return address at its bottom, so the slot was the anchored frame's own.
			if !w.mayHaveCalled(caller.pc, w.anchors.Function[0]) {
				continue
			}
			w.passAnchor(anchor)
			w.addAnchored(caller)
		}
		return true
	}
	return hasAnchor && w.resumeAtAnchor(anchor, caller)
}

// noteUnbounded returns the function of a frame if the search for its caller has to begin inside the frame.
func (w *walk) noteUnbounded(s *site, frame *Frame) Range {
	// A leaf's return address is in the link register and on no stack, so a search cannot find the call of a leaf.
	if frame.CFA != 0 || !s.executable || w.isLeaf(frame) {
		return Range{}
	}
	function := w.extentOf(s)
	// On arm64 a frame keeps its return address below its leftovers, so they never lead on to its caller.
	if w.unbounded.isZero() && !w.abi.hasLinkRegister() {
		w.unbounded = function
		w.afterUnbounded = len(w.stack.Frames)
	}
	return function
}

// preferNamed replaces a candidate that leads nowhere, if a part of the stack has another candidate whose call names
// the function.
func (w *walk) preferNamed(part, function Range, caller *position) {
	var other position
	for slot := part.Start; slot < part.End && w.takeSearchStep(); slot += wordSize {
		if w.candidateAt(slot, &other) && w.surelyCalled(other.pc, function) && w.validateCandidate(other, function) {
			*caller = other
			return
		}
	}
}

// dropLeftovers undoes searches that went wrong. If the step just taken ends at a call of the unbounded function, then
// all the frames that were found since the unbounded frame are leftovers inside it.
func (w *walk) dropLeftovers(s *site, result stepResult, caller *position) {
	hasRules := s.rules != nil
	isSurelyLive := result.signal || w.isAnchored(s)
	isSameFunction := hasRules && w.unbounded.Contains(s.addr)
	switch {
	case isSurelyLive, isSameFunction:
		w.unbounded = Range{}
	case result.found && hasRules && w.unbounded.Contains(w.callAt(caller.pc).target):
		w.stack.Frames = w.stack.Frames[:w.afterUnbounded]
		w.unbounded = Range{}
		*caller = w.guessedPosition(caller.pc, caller.sp)
	}
}

// passAnchor drops an anchor, and all the anchors before it.
func (w *walk) passAnchor(anchor Addr) {
	for len(w.anchors.Addrs) > 0 {
		passed := w.anchors.Addrs[0]
		w.anchors.Addrs = w.anchors.Addrs[1:]
		if passed == anchor {
			return
		}
	}
}

// resumeAtAnchor records the frame that holds an anchor, although no return address leads into that frame, by finding
// the frame's own return address.
func (w *walk) resumeAtAnchor(anchor Addr, caller *position) bool {
	const farthestFromAnchor = 4096
	if len(w.anchors.Function) == 0 {
		return false
	}
	w.passAnchor(anchor)
	body := w.anchors.Function[0]
	for slot := anchor &^ (wordSize - 1); slot < anchor+farthestFromAnchor && w.takeSearchStep(); slot += wordSize {
		if !w.candidateAt(slot, caller) || !w.mayHaveCalled(caller.pc, body) {
			continue
		}
		// On arm64 the frame's own record may lie below the anchor, so a record above it may be any caller's.
		if w.abi.hasLinkRegister() && !w.surelyCalled(caller.pc, body) {
			continue
		}
		if w.validateCandidate(*caller, Range{}) {
			w.addAnchored(caller)
			return true
		}
	}
	return w.resumeBeyond(anchor, caller)
}

// resumeBeyond gives up on the frame of an anchor. It goes on at the next anchor, or else at any believable candidate.
func (w *walk) resumeBeyond(addr Addr, caller *position) bool {
	for w.takeSearchStep() {
		if next, found := w.nextAnchor(addr + 1); found {
			return w.resumeAtAnchor(next, caller)
		}
		addr += wordSize
		if addr >= w.scanEnd(addr) {
			break
		}
		if w.candidateAt(addr&^(wordSize-1), caller) && w.validateCandidate(*caller, Range{}) {
			return true
		}
	}
	return false
}

// addAnchored records the callee of caller: an anchored frame of which only the upper end is known.
func (w *walk) addAnchored(caller *position) {
	w.unbounded = Range{}
	module, _ := w.layout.codeAt(w.anchors.Function[0].Start)
	caller.method = ByAnchor
	caller.gap = false
	w.stack.Frames = append(w.stack.Frames, Frame{CFA: caller.sp, Module: module, Method: ByAnchor, Gap: true, Anchored: true})
}

// candidateAt sets caller if a slot may hold a return address: an address that follows a call, or that leads out of a
// signal handler.
func (w *walk) candidateAt(slot Addr, caller *position) bool {
	pc, err := ReadPointer(w.mem, slot)
	if err != nil {
		return false
	}
	pc &= w.codeMask
	if _, executable := w.layout.codeAt(pc - 1); !executable {
		return false
	}
	if !w.site(pc-1).isSignalReturn() && !w.callAt(pc).found() {
		return false
	}
	*caller = w.guessedPosition(pc, slot+wordSize)
	if w.abi.hasLinkRegister() {
		return w.placeByRecord(caller, slot-wordSize) || w.placeByCallee(caller, slot)
	}
	return caller.sp%stackAlignment == 0
}

// guessedPosition is a frame that a search has found, of which only pc and sp are known.
func (w *walk) guessedPosition(pc, sp Addr) position {
	at := position{pc: pc, sp: sp, method: ByScan, gap: true}
	at.regs.Set(w.abi.pc, pc)
	at.regs.Set(w.abi.sp, sp)
	return at
}

// validateCandidate unwinds from a candidate, to see whether the steps agree with the anchors and with the calls in the
// code. unbounded is the function in whose frame the candidate may be a leftover, or zero.
func (w *walk) validateCandidate(at position, unbounded Range) bool {
	// A running greenlet's outermost anchor is the library's own, in the frame just above the greenlet's first.
	const farthestGreenletAnchor = 1024
	anchor, hasAnchor := w.nextAnchor(at.sp)
	var caller position
	for steps := 0; steps < convincingSteps && w.takeSearchStep(); steps++ {
		s := w.site(at.site())
		result := w.step(s, &at, &caller)
		hasRules := s.rules != nil
		shouldHoldAnchor := hasAnchor && w.isAnchored(s)
		switch {
		case !at.interrupted && w.anchors.Buffer.Contains(at.sp-wordSize):
			return false // the return address lies in a system call's buffer

		case s.greenlet == startsGreenlet && !w.isHost:
			return !hasAnchor || anchor-at.sp < farthestGreenletAnchor

		case shouldHoldAnchor && !at.interrupted && w.endsBefore(anchor, at.sp, result.cfa):
			return false // an eval frame with no anchor has returned

		case result.outermost:
			return !hasAnchor && steps > 0

		case hasAnchor && !result.signal && result.cfa > anchor:
			return shouldHoldAnchor

		case !result.found:
			// Code that needs a search of its own is no evidence against the steps before it.
			needsSearch := result.cfa == 0 && (steps > 0 || shouldHoldAnchor || w.keepsFramePointer(s))
			return needsSearch || steps >= convincingSteps/4

		case hasRules && !unbounded.Contains(s.addr) && unbounded.Contains(w.callAt(caller.pc).target):
			return false // the steps have come to the call of the unbounded function, so they began inside its frame

		case hasRules && !result.signal && !w.mayHaveCalled(caller.pc, w.extentOf(s)):
			return false
		}
		at = caller
	}
	return w.searched < maxSearchSteps
}

func (w *walk) keepsFramePointer(s *site) bool { return s.rules != nil && w.prologueOf(s).framed }

// endsBefore reports whether an anchored frame ends below an anchor. cfa is 0 if the frame pointer is not known, and
// the frame's size is then taken from the function's prologue.
func (w *walk) endsBefore(anchor, sp, cfa Addr) bool {
	if cfa != 0 {
		return cfa <= anchor
	}
	p := w.prologueOf(w.site(w.anchors.Function[0].Start))
	sizeIsKnown := p.framed || p.alignment != 0
	return sizeIsKnown && sp+Addr(p.height+p.alignment)+stackArguments <= anchor
}
