package native

import "github.com/pystackx/pystackx/native/internal/cfi"

// A stepResult is what one step has learnt about the frame that the step started from.
type stepResult struct {
	// cfa is 0 if it is not known. It may be known although the caller is not.
	cfa Addr
	// found is set if the caller is known, and outermost if the frame has no caller.
	found, outermost bool
	// signal is set for the kernel's frame for a signal handler.
	signal bool
}

func (r stepResult) isConclusive() bool { return r.found || r.outermost }

// step finds the caller of a frame by the methods that involve no search.
func (w *walk) step(s *site, at, caller *position) stepResult {
	if s.rules != nil {
		return w.stepByCFI(s, at, caller)
	}
	if !s.executable {
		// A call through a bad pointer has pushed its return address, and nothing else has run.
		entry := w.machine.entryRules()
		if result := w.try(&entry, ByCode, at, caller); result.found {
			return result
		}
		return stepResult{}
	}
	if s.first == nil {
		s.first = new(w.isFirst(s, s.addr+1))
	}
	if *s.first {
		return stepResult{outermost: true}
	}
	shapes := w.shapesAt(s, at)
	for i := range shapes {
		if result := w.try(&shapes[i], ByCode, at, caller); result.found {
			return result
		}
	}
	if r := w.prologueRules(s, at.interrupted); r != nil {
		result := w.try(r, ByCode, at, caller)
		if result.found && w.mayHaveCalled(caller.pc, w.extentOf(s)) {
			return result
		}
	}
	return w.stepByFramePointer(at, caller)
}

// try applies rules, and checks that they lead to a believable caller.
func (w *walk) try(r *rules, method Method, at, caller *position) stepResult {
	cfa, hasReturnAddress := r.apply(&w.abi, &at.regs, &caller.regs, w.mem)
	// A frame is empty only where it was interrupted, as in vfork, which has popped even its return address.
	ascends := cfa > at.sp || cfa == at.sp && at.interrupted
	maySwitchStacks := r.signal || r.cfa.Kind == cfi.IsExpression
	if !ascends && !maySwitchStacks {
		return stepResult{outermost: r.outermost()}
	}
	// After a search a register may hold anything, such as a pointer into another thread's stack.
	baseIsSuspect := w.searched > 0 && !r.signal && r.base(&w.abi) != w.abi.sp
	if baseIsSuspect && (cfa < at.sp || cfa > w.scanEnd(at.sp)) {
		return stepResult{outermost: r.outermost()}
	}
	result := stepResult{cfa: cfa, signal: r.signal, outermost: r.outermost()}
	if !hasReturnAddress {
		return result
	}
	if !r.signal {
		caller.regs.values[w.abi.pc] &= w.codeMask
	}
	caller.pc = caller.regs.values[w.abi.pc]
	caller.sp = caller.regs.values[w.abi.sp]
	caller.interrupted = r.signal
	caller.method = method
	caller.gap = false
	caller.unverified = false
	followsNoCall := r.signal || r.returnAddress.Kind == cfi.IsExpression
	result.found = followsNoCall || w.isReturnAddress(caller.pc)
	return result
}

// stepByCFI steps by call frame information. That may count from a register which /proc does not give, or which a
// callee has overwritten, and the function's code is then asked for the register's value.
func (w *walk) stepByCFI(s *site, at, caller *position) stepResult {
	result := w.try(s.rules, ByCFI, at, caller)
	base := s.rules.base(&w.abi)
	if base == w.abi.sp || result.outermost || result.signal {
		return result
	}
	// A saved frame pointer lies next to the callee's buffers, so an overflow may have changed it.
	mayBeOverwritten := base == w.abi.fp && !at.interrupted
	if result.found && !mayBeOverwritten {
		return result
	}

	// In a frame of fixed size, the prologue says where the frame pointer points.
	if p := w.prologueOf(s); p.framed && base == w.abi.fp {
		given, _ := at.regs.Get(base)
		derived := at.sp + Addr(p.height)
		if derived == given {
			return result
		}
		// A prologue may make room for a call's arguments too, which the function gives back after that call.
		if result.found && given < derived && w.mayHaveCalled(caller.pc, w.extentOf(s)) {
			return result
		}
		var other position
		second := w.stepWithBase(s, derived, ByCode, at, &other)
		if second.found && !w.mayResize(s) && w.mayHaveCalled(other.pc, w.extentOf(s)) {
			*caller = other
			return second
		}
	}
	if result.found {
		return result
	}
	return w.stepByEpilogue(s, base, at, caller)
}

// stepByEpilogue does without the base register, since an epilogue often counts from sp instead.
func (w *walk) stepByEpilogue(s *site, base int, at, caller *position) stepResult {
	shapes := w.shapesAt(s, at)
	for i := range shapes {
		if int(shapes[i].cfa.Register) == base {
			continue
		}
		result := w.try(&shapes[i], ByCode, at, caller)
		if result.found && w.mayHaveCalled(caller.pc, s.function) {
			return result
		}
	}
	return stepResult{}
}

// stepWithBase steps by call frame information, with a guessed value for the base register.
func (w *walk) stepWithBase(s *site, value Addr, method Method, at, caller *position) stepResult {
	guess := *at
	guess.regs.Set(s.rules.base(&w.abi), value)
	return w.try(s.rules, method, &guess, caller)
}

// stepByFramePointer is for code whose epilogue could not be read. A function that keeps no frame pointer leaves an
// outer frame's pointer in the register, so the result counts only if the step skips nothing that looks like a frame.
func (w *walk) stepByFramePointer(at, caller *position) stepResult {
	const largestFrame = 1 << 20
	fp, known := at.regs.Get(w.abi.fp)
	if !known || fp-at.sp > largestFrame {
		return stepResult{}
	}
	r := w.machine.framePointerRules()
	result := w.try(&r, ByFramePointer, at, caller)
	if result.found && w.abi.hasLinkRegister() {
		result.found = w.placeByRecord(caller, fp)
		result.cfa = caller.sp
	}
	if !result.found || w.nextAnchorIsIn(Range{at.sp, result.cfa}) {
		return stepResult{}
	}
	// Nothing shows that the pointer is the function's own if its code cannot be read, or if it may be an arm64 leaf.
	mayBeLeaf := w.abi.hasLinkRegister() && at.interrupted
	caller.gap = !w.callAt(at.pc).readable || mayBeLeaf
	if w.holdsFrame(Range{at.sp, fp}, result.cfa) {
		return stepResult{}
	}
	return result
}

// holdsFrame reports whether the part of the stack below a frame pointer has a candidate that can be unwound, and
// that ends no higher than limit.
func (w *walk) holdsFrame(belowFP Range, limit Addr) bool {
	for slot := belowFP.Start; slot < belowFP.End && w.takeSearchStep(); slot += wordSize {
		var candidate, next position
		if !w.candidateAt(slot, &candidate) {
			continue
		}
		s := w.site(candidate.site())
		if s.rules == nil {
			continue
		}
		candidate.regs.Set(w.abi.fp, belowFP.End)
		if result := w.try(s.rules, ByCFI, &candidate, &next); result.found && result.cfa <= limit {
			return true
		}
	}
	return false
}
