package native

const (
	maxScanned = 8 << 20
	// A supposed frame is believed once this many sound steps follow from it.
	convincingSteps = 24
	maxTailCalls    = 8
	maxLookAhead    = 32 << 10
)

// spend counts a step of a search, and reports whether another may follow.
func (w *walk) spend() bool {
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

// resume looks up the stack for where unwinding can go on after frame.
func (w *walk) resume(s *site, frame *Frame, caller *position) bool {
	from := frame.SP
	if frame.CFA > from && !frame.Signal {
		from = frame.CFA
	}
	if w.resumeFrom(from, s, frame, caller) {
		return true
	}
	// The damage may be on a signal stack, with the anchors on the thread's own.
	return len(w.anchors.Addrs) > 0 && w.resumeAtAnchor(w.anchors.Addrs[0], caller)
}

func (w *walk) resumeFrom(from Addr, s *site, frame *Frame, caller *position) bool {
	anchor, anchored := w.nextAnchor(from)
	if anchored && frame.Anchored && frame.CFA == 0 && !frame.Interrupted {
		// The anchor is this frame's own.
		w.passAnchor(anchor)
		from = anchor
		anchor, anchored = w.nextAnchor(from + 1)
	}
	end := w.scanEnd(from)
	if anchored {
		end = anchor
	}
	var unread Range
	// A return address that is still in the link register is on no stack, so the first to be found leads to the caller.
	if frame.CFA == 0 && s.executable && (w.abi.link == 0 || frame.Method != ByRegisters) {
		// Where a frame's record is at its bottom, leftovers do not lead to its caller.
		unread = w.extentOf(s)
		if w.unread == (Range{}) && w.abi.link == 0 {
			w.unread, w.beyondUnread = unread, len(w.stack.Frames)
		}
	}
	for slot := from &^ (wordSize - 1); slot < end && w.spend(); slot += wordSize {
		if !w.candidateAt(slot, caller) {
			continue
		}
		// Stale return addresses in the unread frame mostly give themselves away by having called something else.
		if unread != (Range{}) && !w.mayHaveCalled(caller.pc, unread) || !w.validateCandidate(*caller, unread) {
			continue
		}
		if unread != (Range{}) && !w.surelyCalled(caller.pc, unread) && !w.reachesEnd(*caller) {
			w.preferNamed(Range{slot, min(end, slot+maxLookAhead)}, unread, caller)
		}
		if w.unread.Contains(w.callAt(caller.pc).target) {
			w.unread = Range{}
		}
		if anchored && w.anchors.Function.Contains(caller.site()) {
			caller.method = ByAnchor
		} else if anchored && caller.sp > anchor {
			// Where a frame's record is at its bottom, this was the anchored frame's own.
			if !w.mayHaveCalled(caller.pc, w.anchors.Function[0]) {
				continue
			}
			w.passAnchor(anchor)
			w.addAnchored(caller)
		}
		return true
	}
	return anchored && w.resumeAtAnchor(anchor, caller)
}

// preferNamed replaces a caller that leads nowhere with one in part whose call names function.
func (w *walk) preferNamed(part, function Range, caller *position) {
	var other position
	for slot := part.Start; slot < part.End && w.spend(); slot += wordSize {
		if w.candidateAt(slot, &other) && w.surelyCalled(other.pc, function) && w.validateCandidate(other, function) {
			*caller = other
			return
		}
	}
}

// dropLeftovers undoes searches that went wrong. If the step just taken ends at the call of
// the unread function, all that was found since then is old data in that function's frame.
func (w *walk) dropLeftovers(s *site, result outcome, caller *position) {
	switch {
	case result.signal, w.anchors.Function.Contains(s.addr), s.rules != nil && w.unread.Contains(s.addr):
		w.unread = Range{}
	case result.found && s.rules != nil && w.unread.Contains(w.callAt(caller.pc).target):
		w.stack.Frames = w.stack.Frames[:w.beyondUnread]
		w.unread = Range{}
		*caller = w.supposed(caller.pc, caller.sp)
	}
}

func (w *walk) passAnchor(anchor Addr) {
	for len(w.anchors.Addrs) > 0 {
		passed := w.anchors.Addrs[0]
		w.anchors.Addrs = w.anchors.Addrs[1:]
		if passed == anchor {
			return
		}
	}
}

// resumeAtAnchor records an anchored frame whose own return address is lost, by finding its upper end.
func (w *walk) resumeAtAnchor(anchor Addr, caller *position) bool {
	const farthestFromAnchor = 4096
	if len(w.anchors.Function) == 0 {
		return false
	}
	w.passAnchor(anchor)
	body := w.anchors.Function[0]
	for slot := anchor &^ (wordSize - 1); slot < anchor+farthestFromAnchor && w.spend(); slot += wordSize {
		if w.candidateAt(slot, caller) && w.mayHaveCalled(caller.pc, body) &&
			(w.abi.link == 0 || w.surelyCalled(caller.pc, body)) && w.validateCandidate(*caller, Range{}) {
			w.addAnchored(caller)
			return true
		}
	}
	for w.spend() {
		next, found := w.nextAnchor(anchor + 1)
		if found {
			return w.resumeAtAnchor(next, caller)
		}
		anchor += wordSize
		if anchor >= w.scanEnd(anchor) {
			break
		}
		if w.candidateAt(anchor&^(wordSize-1), caller) && w.validateCandidate(*caller, Range{}) {
			return true
		}
	}
	return false
}

// addAnchored records the frame just inside caller, of which only the anchor and the upper end are known.
func (w *walk) addAnchored(caller *position) {
	w.unread = Range{}
	module, _ := w.layout.codeAt(w.anchors.Function[0].Start)
	caller.method = ByAnchor
	caller.gap = false
	w.stack.Frames = append(w.stack.Frames, Frame{CFA: caller.sp, Module: module, Method: ByAnchor, Gap: true, Anchored: true})
}

// candidateAt supposes that slot holds a return address, if it follows a call or leads out of a signal handler.
func (w *walk) candidateAt(slot Addr, caller *position) bool {
	pc, err := ReadPointer(w.mem, slot)
	pc &= w.codeMask
	if err != nil {
		return false
	}
	if _, executable := w.layout.codeAt(pc - 1); !executable {
		return false
	}
	if rules := w.site(pc - 1).rules; !w.callAt(pc).found() && (rules == nil || !rules.signal) {
		return false
	}
	*caller = w.supposed(pc, slot+wordSize)
	if w.abi.link != 0 {
		return w.placeByRecord(caller, slot-wordSize) || w.placeByCallee(caller, slot)
	}
	return caller.sp%16 == 0 // as the ABI demands at a call
}

// supposed is a frame of which no other register is known.
func (w *walk) supposed(pc, sp Addr) position {
	at := position{pc: pc, sp: sp, method: ByScan, gap: true}
	at.regs.Set(w.abi.pc, pc)
	at.regs.Set(w.abi.sp, sp)
	return at
}

// validateCandidate unwinds from a supposed frame, to see whether that leads anywhere sound.
// unread is the function in whose frame the supposed one may be only a leftover.
func (w *walk) validateCandidate(at position, unread Range) bool {
	anchor, anchored := w.nextAnchor(at.sp)
	var caller position
	for steps := 0; steps < convincingSteps && w.spend(); steps++ {
		s := w.site(at.site())
		result := w.step(s, &at, &caller)
		isAnchored := w.anchors.Function.Contains(s.addr)
		switch {
		case !at.interrupted && w.anchors.Buffer.Contains(at.sp-wordSize):
			return false
		case s.greenlet == startsGreenlet && !w.isHost:
			// No anchor of a running greenlet is further out than the library's own, in the next frame.
			const farthestOwnAnchor = 1024
			return !anchored || anchor-at.sp < farthestOwnAnchor
		case anchored && isAnchored && !at.interrupted && w.endsBefore(anchor, at.sp, result.cfa):
			return false
		case result.outermost:
			return !anchored && steps > 0
		case anchored && !result.signal && result.cfa > anchor:
			return isAnchored
		case !result.found:
			// Code that needs a search of its own is no evidence against the steps before it.
			needsSearch := result.cfa == 0 && (steps > 0 || anchored && isAnchored || s.rules != nil && w.prologueOf(s).framed)
			return needsSearch || steps >= convincingSteps/4
		case s.rules != nil && !unread.Contains(s.addr) && unread.Contains(w.callAt(caller.pc).target):
			return false
		case !result.signal && s.rules != nil && !w.mayHaveCalled(caller.pc, w.extentOf(s)):
			return false
		}
		at = caller
	}
	return w.searched < maxSearchSteps
}

// endsBefore reports whether an anchored frame falls short of an anchor. cfa is 0 if its frame pointer is not known.
func (w *walk) endsBefore(anchor, sp, cfa Addr) bool {
	if cfa != 0 {
		return cfa <= anchor
	}
	const stackArguments = 64
	p := w.prologueOf(w.site(w.anchors.Function[0].Start))
	return (p.framed || p.alignment != 0) && sp+Addr(p.height+p.alignment)+stackArguments <= anchor
}
