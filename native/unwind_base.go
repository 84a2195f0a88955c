package native

import (
	"cmp"
	"slices"
)

// maxRivalDistance is how far above a supposed return address others are looked for. What a
// frame holds of earlier calls lies at its top, no deeper than those calls went.
const maxRivalDistance = 256 << 10

// A baseCandidate is a value for a frame's base register that leads to a believable caller.
type baseCandidate struct {
	value  Addr
	result outcome
	caller position
	// named is set if the caller's instruction names the frame's function.
	named bool
}

func isNamed(c baseCandidate) bool { return c.named }

// searchBase passes a frame whose rules count from a register that is not known, as after alloca.
// Such a frame may hold the return addresses of earlier calls, so every value that fits is weighed.
func (w *walk) searchBase(s *site, at, caller *position, failed outcome) outcome {
	if s.rules == nil || failed.cfa != 0 {
		_, hasFP := at.regs.Get(w.abi.fp)
		w.stack.WantsRegisters = w.stack.WantsRegisters || s.rules == nil && !hasFP
		return failed
	}
	result, proved := w.chooseBase(s, at, w.baseCandidates(s, at), caller)
	_, given := at.regs.Get(s.rules.base(&w.abi))
	w.stack.WantsRegisters = w.stack.WantsRegisters || !proved && !given
	return result
}

func (w *walk) baseCandidates(s *site, at *position) (found []baseCandidate) {
	span := w.baseSpan(s, at)
	function := w.extentOf(s)
	var caller position
	live := ^Addr(0)
	for value := span.Start; value < span.End && w.spend(); value += wordSize {
		result := w.tryWithBase(s, value, ByScan, at, &caller)
		if !result.found || !w.mayHaveCalled(caller.pc, function) || !w.validateCandidate(caller, Range{}) {
			continue
		}
		if len(found) > 0 && found[len(found)-1].result.cfa == result.cfa {
			continue // a frame that aligns its stack may hold its CFA twice
		}
		// The code that a thread begins in calls only its C library's own function.
		if rules := w.site(caller.site()).rules; len(found) > 0 && rules != nil && rules.outermost() {
			break
		}
		named := w.surelyCalled(caller.pc, function)
		if caller.sp > live && !named {
			continue
		}
		// With no anchors to bound the search, the first anchored frame is taken to be live.
		if live == ^Addr(0) && len(w.anchors.Addrs) == 0 && len(w.anchors.Function) > 0 {
			live = cmp.Or(w.endFrom(caller), live)
		}
		found = append(found, baseCandidate{value, result, caller, named})
		span.End = min(span.End, found[0].value+maxRivalDistance)
		// An eval frame ends just above its anchor, and one with no anchor does not call alloca.
		if w.anchors.Function.Contains(s.addr) {
			break
		}
	}
	return found
}

// baseSpan returns the values that a frame's base register may have.
func (w *walk) baseSpan(s *site, at *position) Range {
	p := w.prologueOf(s)
	span := Range{at.sp + Addr(p.height), w.scanEnd(at.sp)}
	if !at.interrupted && p.alignment != 0 && !w.mayResize(s) {
		const stackArguments = 64
		span.End = min(span.End, span.Start+Addr(p.alignment)+stackArguments)
	}
	if anchor, found := w.nextAnchor(at.sp); found && !w.anchors.Function.Contains(s.addr) {
		span.End = min(span.End, anchor)
	} else if found && !at.interrupted {
		span.Start = max(span.Start, anchor)
	}
	return span
}

// chooseBase takes the caller that the evidence singles out, or else the first frame on which all candidates agree.
func (w *walk) chooseBase(s *site, at *position, candidates []baseCandidate, caller *position) (result outcome, proved bool) {
	if len(candidates) == 0 {
		return outcome{}, false
	}
	// Leftovers that lead nowhere do not count against a call by name.
	if named := slices.IndexFunc(candidates, isNamed); named > 0 &&
		!slices.ContainsFunc(candidates[:named], func(c baseCandidate) bool { return w.reachesEnd(c.caller) }) {
		candidates = candidates[named:]
		if w.holdsReturnInto(Range{at.sp, candidates[0].value}, s.function) {
			*caller = w.supposed(candidates[0].caller.pc, candidates[0].caller.sp)
			return outcome{found: true}, false
		}
	}
	first := &candidates[0]
	*caller = first.caller
	rivals := candidates[1:]
	if len(rivals) == 0 {
		// A call through a pointer with nothing beyond it may be all that is left of some other stack.
		caller.gap = !first.named && !w.reachesEnd(first.caller)
		return first.result, !caller.gap
	}
	// A call by name is a leftover only if this function was called earlier, and is now called through a pointer.
	if first.named && !slices.ContainsFunc(rivals, isNamed) {
		if w.isFilledByBuffer(s, at, first.value) {
			return first.result, true
		}
		if !w.holdsReturnInto(Range{at.sp, first.value}, s.function) {
			caller.unverified = true
			return first.result, false
		}
	}
	for i := range rivals {
		*caller = w.meet(*caller, rivals[i].caller)
	}
	// Its registers were restored on a path that may be false.
	*caller = w.supposed(caller.pc, caller.sp)
	return outcome{found: true}, false
}

// isFilledByBuffer reports whether all that a frame has added to its fixed part is the buffer of the thread's system call.
func (w *walk) isFilledByBuffer(s *site, at *position, base Addr) bool {
	const padding = 48
	p := w.prologueOf(s)
	buffer := w.anchors.Buffer
	return buffer.Size() > 0 && buffer.Start-at.sp < padding && base-Addr(p.height)-buffer.End+(buffer.Start-at.sp) < padding
}

// holdsReturnInto looks in a part of the stack for the trace of a call that a function has made.
func (w *walk) holdsReturnInto(part, function Range) bool {
	for slot := part.Start; slot < part.End && w.spend(); slot += wordSize {
		if pc, _ := ReadPointer(w.mem, slot); function.Contains(pc&w.codeMask) && w.callAt(pc&w.codeMask).found() {
			return true
		}
	}
	return false
}

// meet returns the first frame that two supposed frames both lead to. If one leads nowhere, the other stands.
func (w *walk) meet(a, b position) position {
	var next position
	for a.sp != b.sp || a.pc != b.pc {
		if a.sp > b.sp {
			a, b = b, a
		}
		if !w.spend() || !w.step(w.site(a.site()), &a, &next).found {
			return b
		}
		a = next
	}
	return a
}

func (w *walk) reachesEnd(at position) bool { return w.endFrom(at) != 0 }

// endFrom follows a supposed frame, with no further search, to an anchored frame or to the first.
// It returns that one's sp, or 0.
func (w *walk) endFrom(at position) Addr {
	var next position
	for w.spend() {
		s := w.site(at.site())
		result := w.step(s, &at, &next)
		if result.outermost || s.greenlet == startsGreenlet || w.anchors.Function.Contains(s.addr) {
			return at.sp
		}
		if !result.found {
			break
		}
		at = next
	}
	return 0
}
