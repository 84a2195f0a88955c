package native

const maxCachedSites = 1 << 16

// A site is what is known of one code address. It is the same for every frame there.
type site struct {
	addr       Addr
	module     *Module
	executable bool
	rules      *rules // from call frame information
	function   Range  // from the same, or empty
	greenlet   greenletRole

	call      *call // that precedes addr+1
	shapes    []rules
	hasShapes bool
	first     *bool
	prologue  *prologue
}

type prologue struct {
	// Unless framed is set, height is only the least. Aligning sp adds up to alignment.
	height, alignment uint64
	framed, resizes   bool
	checkedResizing   bool
}

func (u *Unwinder) site(addr Addr) *site {
	if s := u.sites[addr]; s != nil {
		return s
	}
	s := &site{addr: addr}
	s.module, s.executable = u.layout.codeAt(addr)
	if s.module != nil {
		s.rules, s.function = s.module.rulesAt(addr)
	}
	// Where arm64's vDSO describes a signal frame at all, it leaves out the registers.
	if s.rules != nil && s.rules.signal && u.abi.link != 0 {
		s.rules = nil
		s.function = Range{}
	}
	s.greenlet = u.greenletRoleOf(s)
	if len(u.sites) == maxCachedSites {
		clear(u.sites)
	}
	u.sites[addr] = s
	return s
}

// callAt returns the call that a return address follows.
func (u *Unwinder) callAt(returnAddress Addr) call {
	s := u.site(returnAddress - 1)
	if s.call == nil {
		var code Memory = u.space
		if s.module != nil {
			code = s.module.codeMemory()
		}
		found := u.machine.callBefore(code, returnAddress)
		// Code built with -fno-plt calls through a slot that is read-only once it is bound.
		if found.slot != 0 && u.isConstant(s.module, found.slot) {
			found.target, _ = ReadPointer(u.space, found.slot)
			_, isCode := u.layout.codeAt(found.target)
			found.indirect = !isCode
		}
		if _, isCode := u.layout.codeAt(found.target); !isCode {
			found.target = 0
		}
		s.call = &found
	}
	return *s.call
}

func (u *Unwinder) isConstant(module *Module, slot Addr) bool {
	if mapping, _ := u.space.MappingFrom(slot); module == nil || !mapping.Contains(slot) {
		return false
	} else if !mapping.Write {
		return true
	}
	table, _ := module.Section(".got")
	return table.Contains(slot)
}

func (u *Unwinder) shapesAt(s *site, at *position) []rules {
	if at.interrupted {
		return u.machine.shapeRules(u.space, at.pc, true)
	}
	if !s.hasShapes {
		s.shapes = u.machine.shapeRules(u.space, at.pc, false)
		s.hasShapes = true
	}
	return s.shapes
}

func (u *Unwinder) prologueOf(s *site) *prologue {
	if s.prologue == nil {
		s.prologue = &prologue{}
		p := s.prologue
		code := readUpTo(u.space, s.function.Start, int(min(s.function.Size(), prologueSize)))
		p.height, p.framed = u.machine.framePointerHeight(code)
		if !p.framed {
			p.height, p.alignment = u.machine.leastHeight(code)
		}
	}
	return s.prologue
}

// mayResize reports whether a function may grow its frame after its prologue.
func (u *Unwinder) mayResize(s *site) bool {
	p := u.prologueOf(s)
	if !p.checkedResizing {
		body := u.space.codeOf(s.function)
		p.resizes = body == nil || u.machine.mayResizeFrame(body)
		p.checkedResizing = true
	}
	return p.resizes
}

// isReturnAddress reports whether a caller could resume at pc.
func (u *Unwinder) isReturnAddress(pc Addr) bool {
	if _, executable := u.layout.codeAt(pc - 1); !executable {
		return false
	}
	if c := u.callAt(pc); c.found() || !c.readable {
		return true
	}
	// Two kinds are planted rather than pushed by a call: the way out of a signal
	// handler, and the bottom of a coroutine's stack.
	s := u.site(pc - 1)
	if s.rules != nil && (s.rules.signal || s.rules.outermost()) {
		return true
	}
	shapes := u.shapesAt(s, &position{pc: pc})
	return len(shapes) > 0 && shapes[0].signal
}
