package native

import (
	"cmp"
	"slices"
)

// maxRivalDistance is how far above the first candidate other candidates are looked for. A frame's leftovers lie at its
// top, no deeper than the earlier calls went.
const maxRivalDistance = 256 << 10

// A baseCandidate is a value for a frame's base register that leads to a believable caller.
type baseCandidate struct {
	value  Addr
	result stepResult
	caller position
	// named is set if the caller's instruction names the frame's function.
	named bool
}

func isNamed(c baseCandidate) bool { return c.named }

// searchBase finds the caller of a frame whose base register is not known, as in a sleeping thread after alloca. The
// frame may hold leftovers, so every value of the register that fits is weighed. failed is the ordinary step's result.
func (w *walk) searchBase(s *site, at, caller *position, failed stepResult) stepResult {
	if s.rules == nil {
		if _, known := at.regs.Get(w.abi.fp); !known {
			w.stack.WantsRegisters = true
		}
		return failed
	}
	if failed.cfa != 0 {
		return failed // the base is known, and the return address is what is damaged
	}
	result, proved := w.chooseBase(s, at, w.baseCandidates(s, at), caller)
	if _, known := at.regs.Get(s.rules.base(&w.abi)); !known && !proved {
		w.stack.WantsRegisters = true
	}
	return result
}

// baseCandidates tries each value that the base register may have, lowest first.
func (w *walk) baseCandidates(s *site, at *position) (found []baseCandidate) {
	const none = ^Addr(0)
	span := w.baseSpan(s, at)
	function := w.extentOf(s)
	lacksAnchors := len(w.anchors.Addrs) == 0 && len(w.anchors.Function) > 0
	// liveSP is the sp of a frame that is taken to be live. Only a named call is believed above it.
	liveSP := none
	var caller position
	for value := span.Start; value < span.End && w.takeSearchStep(); value += wordSize {
		result := w.stepWithBase(s, value, ByScan, at, &caller)
		if !result.found || !w.mayHaveCalled(caller.pc, function) || !w.validateCandidate(caller, Range{}) {
			continue
		}
		if len(found) > 0 && found[len(found)-1].result.cfa == result.cfa {
			continue // a frame that aligns its stack may hold its CFA twice
		}
		// The code that a thread begins in calls only its C library's own function, so it is no rival.
		if len(found) > 0 && w.site(caller.site()).isOutermost() {
			break
		}
		named := w.surelyCalled(caller.pc, function)
		if caller.sp > liveSP && !named {
			continue
		}
		// With no anchors to bound the search, the first anchored frame is taken to be live.
		if liveSP == none && lacksAnchors {
			liveSP = cmp.Or(w.endFrom(caller), none)
		}
		found = append(found, baseCandidate{value, result, caller, named})
		span.End = min(span.End, found[0].value+maxRivalDistance)
		// An eval frame ends just above its anchor, and an eval frame with no anchor does not call alloca.
		if w.isAnchored(s) {
			break
		}
	}
	return found
}

// baseSpan returns the values that a frame's base register may have.
func (w *walk) baseSpan(s *site, at *position) Range {
	p := w.prologueOf(s)
	span := Range{at.sp + Addr(p.height), w.scanEnd(at.sp)}
	onlyAligns := !at.interrupted && p.alignment != 0 && !w.mayResize(s)
	if onlyAligns {
		span.End = min(span.End, span.Start+Addr(p.alignment)+stackArguments)
	}
	anchor, found := w.nextAnchor(at.sp)
	switch {
	case found && !w.isAnchored(s): // the anchor is in a caller
		span.End = min(span.End, anchor)
	case found && !at.interrupted: // the anchor is in this frame
		span.Start = max(span.Start, anchor)
	}
	return span
}

// chooseBase sets caller to the candidate that the evidence singles out, or else to the first frame that all the
// candidates lead to.
func (w *walk) chooseBase(s *site, at *position, candidates []baseCandidate, caller *position) (result stepResult, proved bool) {
	if len(candidates) == 0 {
		return stepResult{}, false
	}
	// holdsEarlierCall is true if the function has been called before, which may have left the candidate behind.
	holdsEarlierCall := func(c *baseCandidate) bool { return w.holdsReturnInto(Range{at.sp, c.value}, s.function) }
	leadsOn := func(c baseCandidate) bool { return w.reachesEnd(c.caller) }

	// Candidates that lead nowhere do not count against a named call.
	firstNamed := slices.IndexFunc(candidates, isNamed)
	if firstNamed > 0 && !slices.ContainsFunc(candidates[:firstNamed], leadsOn) {
		candidates = candidates[firstNamed:]
		if holdsEarlierCall(&candidates[0]) {
			*caller = w.guessedPosition(candidates[0].caller.pc, candidates[0].caller.sp)
			return stepResult{found: true}, false
		}
	}

	first := &candidates[0]
	rivals := candidates[1:]
	*caller = first.caller
	if len(rivals) == 0 {
		// A call through a pointer that leads nowhere may be all that is left of some other stack.
		caller.gap = !first.named && !leadsOn(*first)
		return first.result, !caller.gap
	}

	// A named call is a leftover only if this function was called earlier, and is now called through a pointer.
	if first.named && !slices.ContainsFunc(rivals, isNamed) {
		if w.isFilledByBuffer(s, at, first.value) {
			return first.result, true
		}
		if !holdsEarlierCall(first) {
			caller.unverified = true
			return first.result, false
		}
	}

	for i := range rivals {
		*caller = w.commonCaller(*caller, rivals[i].caller)
	}
	// The common caller's registers were restored along a path that may be false, so they are dropped.
	*caller = w.guessedPosition(caller.pc, caller.sp)
	return stepResult{found: true}, false
}

// isFilledByBuffer reports whether the buffer of the thread's system call is all that a frame has added to its fixed
// part. Then no room is left for a rival.
func (w *walk) isFilledByBuffer(s *site, at *position, base Addr) bool {
	const padding = 48
	buffer := w.anchors.Buffer
	fixedPart := base - Addr(w.prologueOf(s).height)
	roomBelow := buffer.Start - at.sp
	roomAbove := fixedPart - buffer.End
	return buffer.Size() > 0 && roomBelow < padding && roomBelow+roomAbove < padding
}

// holdsReturnInto reports whether a part of the stack has a return address that leads into a function.
func (w *walk) holdsReturnInto(part, function Range) bool {
	for slot := part.Start; slot < part.End && w.takeSearchStep(); slot += wordSize {
		pc, _ := ReadPointer(w.mem, slot)
		pc &= w.codeMask
		if function.Contains(pc) && w.callAt(pc).found() {
			return true
		}
	}
	return false
}

// commonCaller returns the first frame that two candidates both lead to. If one candidate leads nowhere, it returns
// the frame that the other has reached.
func (w *walk) commonCaller(a, b position) position {
	var next position
	for a.sp != b.sp || a.pc != b.pc {
		if a.sp > b.sp {
			a, b = b, a
		}
		if !w.takeSearchStep() || !w.step(w.site(a.site()), &a, &next).found {
			return b
		}
		a = next
	}
	return a
}

func (w *walk) reachesEnd(at position) bool { return w.endFrom(at) != 0 }

// endFrom unwinds from a candidate, with no further search, to an anchored frame or to the thread's first frame. It
// returns the sp of the frame that it reaches, or 0 if it reaches neither.
func (w *walk) endFrom(at position) Addr {
	var next position
	for w.takeSearchStep() {
		s := w.site(at.site())
		result := w.step(s, &at, &next)
		if result.outermost || s.greenlet == startsGreenlet || w.isAnchored(s) {
			return at.sp
		}
		if !result.found {
			break
		}
		at = next
	}
	return 0
}
