package native

import "github.com/pystackx/pystackx/native/internal/cfi"

// placeByRecord is for machines with a link register, where a saved return address says nothing
// of where its frame ends. It lies beside the caller's frame pointer, from which the caller's own rules give its sp.
func (w *walk) placeByRecord(caller *position, record Addr) bool {
	const largestFrame = 8 << 20
	fp, err := ReadPointer(w.mem, record)
	if err != nil || fp <= record || fp-record > largestFrame {
		return false
	}
	s := w.site(caller.site())
	r := s.rules
	if r == nil {
		if shapes := w.shapesAt(s, caller); len(shapes) > 0 {
			r = &shapes[0]
		} else if r = w.prologueRules(s, false); r == nil {
			return false
		}
	}
	height, found := w.recordHeight(s, r)
	caller.sp = fp - height
	caller.regs.Set(w.abi.sp, caller.sp)
	caller.regs.Set(w.abi.fp, fp)
	return found && caller.sp > record && caller.sp%16 == 0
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

// placeByCallee is for code with no frame pointers. The function that was called shows, in its prologue, where in its
// frame it saves the link register.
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
		return place.Known && caller.sp > slot && caller.sp%16 == 0
	}
	return false
}
