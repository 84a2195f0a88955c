package native

import "github.com/pystackx/pystackx/native/internal/cfi"

// placeByRecord sets a candidate's sp on a machine with a link register, where the place of a saved return address
// does not show where a frame ends. A frame record has the caller's frame pointer beside the return address, and the
// caller's own rules give its sp from its frame pointer.
func (w *walk) placeByRecord(caller *position, record Addr) bool {
	const largestFrame = 8 << 20
	fp, err := ReadPointer(w.mem, record)
	if err != nil || fp <= record || fp-record > largestFrame {
		return false
	}
	s := w.site(caller.site())
	r := w.likeliestRules(s, caller)
	if r == nil {
		return false
	}
	height, found := w.recordHeight(s, r)
	caller.sp = fp - height
	caller.regs.Set(w.abi.sp, caller.sp)
	caller.regs.Set(w.abi.fp, fp)
	return found && caller.sp > record && caller.sp%stackAlignment == 0
}

// likeliestRules takes call frame information, or else the function's epilogue, or else its prologue. It may give nil.
func (w *walk) likeliestRules(s *site, at *position) *rules {
	if s.rules != nil {
		return s.rules
	}
	if shapes := w.shapesAt(s, at); len(shapes) > 0 {
		return &shapes[0]
	}
	return w.prologueRules(s, false)
}

// recordHeight is how far above sp a function keeps its frame record.
func (w *walk) recordHeight(s *site, r *rules) (Addr, bool) {
	if int(r.cfa.Register) == w.abi.fp {
		return Addr(w.prologueOf(s).height), true
	}
	for _, saved := range r.saved {
		switch {
		case saved.number != w.abi.fp:
		case saved.Kind == cfi.AtOffset:
			return Addr(r.cfa.Offset + saved.Offset), true
		case saved.Kind == cfi.AtRegister && int(saved.Register) == w.abi.sp:
			return Addr(saved.Offset), true
		}
	}
	return 0, false
}

// placeByCallee is placeByRecord for code with no frame pointers. The prologue of the function that the candidate
// called shows where in its frame that function saves the link register.
func (w *walk) placeByCallee(caller *position, slot Addr) bool {
	callee := w.callAt(caller.pc).target
	for jumps := 0; callee != 0 && jumps < maxTailCalls; jumps++ {
		if targets, _ := w.tailCalls(Range{Start: callee}); len(targets) == 1 {
			callee = targets[0]
			continue
		}
		state := w.machine.afterPrologue(readUpTo(w.space, callee, prologueSize))
		place := state.Find(w.abi.link, 0, w.abi.sp)
		caller.sp = slot.Add(-int(place.Offset))
		caller.regs.Set(w.abi.sp, caller.sp)
		caller.regs.forget(w.abi.fp)
		return place.Known && caller.sp > slot && caller.sp%stackAlignment == 0
	}
	return false
}
