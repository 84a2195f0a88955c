package native

const maxCachedSites = 1 << 16

// A site is what is known of one code address. It is the same for every frame at that address.
type site struct {
	addr       Addr
	module     *Module
	executable bool
	// rules and function come from call frame information. Without that, rules is nil and function is zero.
	rules    *rules
	function Range
	greenlet greenletRole

	// The other fields are filled in when they are first wanted.

	// call is the instruction that ends at addr+1.
	call *call
	// shapes are the rules that the function's epilogues give, likeliest first.
	shapes    []rules
	hasShapes bool
	// first is true of the code that a thread begins in.
	first    *bool
	prologue *prologue
}

func (s *site) isOutermost() bool { return s.rules != nil && s.rules.outermost() }

func (s *site) isSignalReturn() bool { return s.rules != nil && s.rules.signal }

// A prologue is what a function's first instructions show of its frame.
type prologue struct {
	// framed is set if the prologue leaves the frame pointer exactly height above sp. Otherwise height is a lower bound,
	// to which aligning sp may add up to alignment.
	framed            bool
	height, alignment uint64
	// resizes is the answer of mayResize, once checkedResizing is set.
	resizes, checkedResizing bool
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
	if s.isSignalReturn() && u.abi.hasLinkRegister() {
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

// isConstant reports whether a word that a module's code calls through can no longer change.
func (u *Unwinder) isConstant(module *Module, slot Addr) bool {
	mapping, _ := u.space.MappingFrom(slot)
	if module == nil || !mapping.Contains(slot) {
		return false
	}
	if !mapping.Write {
		return true
	}
	table, _ := module.Section(".got")
	return table.Contains(slot)
}

// shapesAt returns the rules that come from running a function on to its returns, likeliest first.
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
	// Two kinds of return address follow no call: the way out of a signal handler, and the bottom of a coroutine's stack.
	s := u.site(pc - 1)
	if s.isSignalReturn() || s.isOutermost() {
		return true
	}
	shapes := u.shapesAt(s, &position{pc: pc})
	return len(shapes) > 0 && shapes[0].signal
}
