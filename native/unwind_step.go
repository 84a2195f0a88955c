package native

import "github.com/pystackx/pystackx/native/internal/cfi"

// An outcome is what one step learnt about the frame that it started from.
type outcome struct {
	cfa       Addr // 0 if not known; may be known although the caller is not
	found     bool // the caller was
	outermost bool
	signal    bool
}

// step finds the caller of a frame by the methods that involve no search.
func (w *walk) step(s *site, at, caller *position) outcome {
	switch {
	case s.rules != nil:
		return w.stepByCFI(s, at, caller)
	case !s.executable:
		// A call through a bad pointer has pushed its return address, and nothing else has run.
		entry := w.machine.entryRules()
		return w.try(&entry, ByCode, at, caller).orNothing()
	case s.first == nil:
		s.first = new(w.isFirst(s, s.addr+1))
	}
	if *s.first {
		return outcome{outermost: true}
	}
	shapes := w.shapesAt(s, at)
	for i := range shapes {
		if result := w.try(&shapes[i], ByCode, at, caller); result.found {
			return result
		}
	}
	if r := w.prologueRules(s, at.interrupted); r != nil {
		if result := w.try(r, ByCode, at, caller); result.found && w.mayHaveCalled(caller.pc, w.extentOf(s)) {
			return result
		}
	}
	return w.stepByFramePointer(at, caller)
}

func (o outcome) orNothing() outcome {
	if !o.found {
		return outcome{}
	}
	return o
}

// try applies rules and checks that they lead to a believable caller.
func (w *walk) try(r *rules, method Method, at, caller *position) outcome {
	cfa, ok := r.apply(&w.abi, &at.regs, &caller.regs, w.mem)
	// Only code that says how may switch stacks. vfork has popped even its return address.
	ascends := cfa > at.sp || cfa == at.sp && at.interrupted
	if !ascends && !r.signal && r.cfa.Kind != cfi.IsExpression {
		return outcome{outermost: r.outermost()}
	}
	// After a search a register may hold anything, such as a pointer into another thread's stack.
	if w.searched > 0 && !r.signal && r.base(&w.abi) != w.abi.sp && (cfa < at.sp || cfa > w.scanEnd(at.sp)) {
		return outcome{outermost: r.outermost()}
	}
	result := outcome{cfa: cfa, signal: r.signal, outermost: r.outermost()}
	if !ok {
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
	result.found = r.signal || r.returnAddress.Kind == cfi.IsExpression || w.isReturnAddress(caller.pc)
	return result
}

func (w *walk) stepByCFI(s *site, at, caller *position) outcome {
	result := w.try(s.rules, ByCFI, at, caller)
	base := s.rules.base(&w.abi)
	if base == w.abi.sp || result.outermost || result.signal || result.found && (base != w.abi.fp || at.interrupted) {
		return result
	}
	// The frame hangs on a register that /proc does not give and that a callee
	// may have smashed. The prologue says where it points in a frame of fixed size.
	given, _ := at.regs.Get(base)
	if p := w.prologueOf(s); p.framed && base == w.abi.fp {
		derived := at.sp + Addr(p.height)
		// A prologue may make room for a call's arguments too, and give that back after the call.
		if derived == given || result.found && given < derived && w.mayHaveCalled(caller.pc, w.extentOf(s)) {
			return result
		}
		var other position
		second := w.tryWithBase(s, derived, ByCode, at, &other)
		if second.found && !w.mayResize(s) && w.mayHaveCalled(other.pc, w.extentOf(s)) {
			*caller = other
			return second
		}
	}
	if result.found {
		return result
	}
	// So may the epilogue, which often counts from sp.
	shapes := w.shapesAt(s, at)
	for i := range shapes {
		if int(shapes[i].cfa.Register) != base {
			if second := w.try(&shapes[i], ByCode, at, caller); second.found && w.mayHaveCalled(caller.pc, s.function) {
				return second
			}
		}
	}
	return outcome{}
}

// tryWithBase steps by call frame information, with a supposed value for the register that it counts from.
func (w *walk) tryWithBase(s *site, value Addr, method Method, at, caller *position) outcome {
	supposed := *at
	supposed.regs.Set(s.rules.base(&w.abi), value)
	return w.try(s.rules, method, &supposed, caller)
}

// stepByFramePointer is for code whose end could not be read. A function that
// keeps no frame pointer leaves some outer frame's in the register, so the
// result counts only if nothing that it would skip looks like a frame.
func (w *walk) stepByFramePointer(at, caller *position) outcome {
	const largestFrame = 1 << 20
	fp, known := at.regs.Get(w.abi.fp)
	if !known || fp-at.sp > largestFrame {
		return outcome{}
	}
	r := w.machine.framePointerRules()
	result := w.try(&r, ByFramePointer, at, caller)
	if result.found && w.abi.link != 0 {
		result.found = w.placeByRecord(caller, fp)
		result.cfa = caller.sp
	}
	if !result.found || len(w.anchors.Addrs) > 0 && (Range{at.sp, result.cfa}).Contains(w.anchors.Addrs[0]) {
		return outcome{}
	}
	// With no code to read, nothing shows that this is the function's own frame pointer.
	// Nor does a leaf keep one where there is a link register.
	caller.gap = !w.callAt(at.pc).readable || w.abi.link != 0 && at.interrupted
	for slot := at.sp; slot < fp && w.spend(); slot += wordSize {
		var skipped, next position
		if !w.candidateAt(slot, &skipped) {
			continue
		}
		if s := w.site(skipped.site()); s.rules != nil {
			skipped.regs.Set(w.abi.fp, fp)
			if step := w.try(s.rules, ByCFI, &skipped, &next); step.found && step.cfa <= result.cfa {
				return outcome{}
			}
		}
	}
	return result
}
