package native

import "slices"

// This file answers whether a call instruction can have led to a function, by way of tail calls and PLT entries. That
// is what tells a live return address from a leftover.

// A route is a question: can a call to target end up running function?
type route struct {
	target   Addr
	function Range
}

// mayHaveCalled reports whether the call before a return address can have led to a function, directly or by jumps. A
// call through a pointer can lead anywhere.
func (u *Unwinder) mayHaveCalled(returnAddress Addr, function Range) bool {
	c := u.callAt(returnAddress)
	if c.target == 0 || c.indirect {
		return true
	}
	return u.mayLeadTo(route{c.target, function}, maxTailCalls)
}

// mayLeadTo follows at most some jumps. It is false only if the route has been ruled out.
func (u *Unwinder) mayLeadTo(r route, jumps int) bool {
	if r.function.Contains(r.target) {
		return true
	}
	if answer, asked := u.mayReach[r]; asked {
		return answer
	}
	if jumps == 0 {
		return true
	}
	u.mayReach[r] = false // a cycle of jumps leads nowhere new
	targets, leads := u.tailCalls(u.codeFrom(r.target))
	if len(u.mayReach) > maxCachedSites {
		return true // the code may be built to make this search expensive
	}
	for _, target := range targets {
		leads = leads || u.mayLeadTo(route{target, r.function}, jumps-1)
	}
	u.mayReach[r] = leads
	return leads
}

// surelyCalled reports whether the call before a return address names a function, or leads to the function by PLT
// entries and other direct jumps.
func (u *Unwinder) surelyCalled(returnAddress Addr, function Range) bool {
	const maxJumps = 4
	if returnAddress == 0 {
		return false
	}
	target := u.callAt(returnAddress).target
	return target != 0 && u.surelyLeadsTo(route{target, function}, maxJumps)
}

// surelyLeadsTo follows at most some jumps. It is true only if the route has been found.
func (u *Unwinder) surelyLeadsTo(r route, jumps int) bool {
	if r.function.Contains(r.target) {
		return true
	}
	if answer, asked := u.surelyReach[r]; asked {
		return answer
	}
	if jumps == 0 || len(u.surelyReach) > maxCachedSites {
		return false
	}
	u.surelyReach[r] = false // a cycle of jumps leads nowhere new
	targets, _ := u.tailCalls(u.codeFrom(r.target))
	leads := slices.ContainsFunc(targets, func(target Addr) bool {
		return u.surelyLeadsTo(route{target, r.function}, jumps-1)
	})
	u.surelyReach[r] = leads
	return leads
}

// codeFrom returns the function that begins at target, or a range with no end for a stub. All the entries of a PLT
// share one unwinding entry, so each PLT entry is read as a stub.
func (u *Unwinder) codeFrom(target Addr) Range {
	if function := u.site(target).function; function.Start == target && !u.inPLT(target) {
		return function
	}
	return Range{Start: target}
}

// extentOf returns the code in which a call to a site's function may land. For a function with no unwinding entry,
// that is all the code without an entry that lies just before the site.
func (w *walk) extentOf(s *site) Range {
	const likelyFunctionSize = 64 << 10
	if w.isAnchored(s) {
		return w.anchors.Function[0]
	}
	if s.rules != nil {
		return s.function
	}
	start := s.addr - min(s.addr, likelyFunctionSize)
	if s.module != nil && s.module.open() {
		previousEnd := s.module.bias + Addr(s.module.ehFrame.EndBefore(uint64(s.addr-s.module.bias)))
		start = min(max(start, previousEnd), s.addr)
	}
	return Range{start, s.addr + 1}
}

func (u *Unwinder) inPLT(addr Addr) bool {
	module := u.site(addr).module
	if module == nil {
		return false
	}
	for _, name := range []string{".plt", ".plt.got", ".plt.sec"} {
		if section, found := module.Section(name); found && section.Contains(addr) {
			return true
		}
	}
	return false
}

// tailCalls returns where a function may jump to. unknown is set if it may jump elsewhere too. A range with no end is
// read as a stub, up to its first jump.
func (u *Unwinder) tailCalls(function Range) (targets []Addr, unknown bool) {
	const stubSize = 24
	stub := function.End == 0
	var body []byte
	if stub {
		body = readUpTo(u.space, function.Start, stubSize)
	} else {
		body = readFunction(u.space, function)
	}
	found := u.machine.departures(body, function.Start, stub)
	targets = toAddrs(found.Targets)
	unknown = found.Unknown || body == nil
	for _, slot := range found.Slots {
		target, err := ReadPointer(u.space, Addr(slot))
		targets = append(targets, target&u.codeMask)
		unknown = unknown || err != nil
	}
	return targets, unknown
}
