package native

// A link is a question: can a call to target end up running function?
type link struct {
	target   Addr
	function Range
}

// mayHaveCalled reports whether the call before a return address can have led
// to function, directly or by jumps. An indirect call can lead anywhere.
func (u *Unwinder) mayHaveCalled(returnAddress Addr, function Range) bool {
	c := u.callAt(returnAddress)
	if c.target == 0 || c.indirect || function.Contains(c.target) {
		return true
	}
	return u.leadsTo(link{c.target, function}, maxTailCalls)
}

// surelyCalled reports whether that call names function, or a PLT entry that is bound to it.
func (u *Unwinder) surelyCalled(returnAddress Addr, function Range) bool {
	target := u.callAt(returnAddress).target
	if target == 0 || target == function.Start {
		return target != 0
	}
	bound, unknown := u.tailCalls(Range{Start: target})
	return !unknown && len(bound) == 1 && bound[0] == function.Start
}

// extentOf returns the code in which a call to a site's function may land. With no
// unwinding entry, that is the stretch of such code up to the site.
func (w *walk) extentOf(s *site) Range {
	if w.anchors.Function.Contains(s.addr) {
		return w.anchors.Function[0]
	}
	if s.rules != nil {
		return s.function
	}
	const likelyFunctionSize = 64 << 10
	extent := Range{s.addr - min(s.addr, likelyFunctionSize), s.addr + 1}
	if s.module != nil && s.module.open() {
		extent.Start = min(max(extent.Start, s.module.bias+Addr(s.module.ehFrame.EndBefore(uint64(s.addr-s.module.bias)))), s.addr)
	}
	return extent
}

func (u *Unwinder) leadsTo(l link, jumps int) bool {
	if l.function.Contains(l.target) {
		return true
	}
	leads, asked := u.links[l]
	if asked || jumps == 0 {
		return leads || !asked
	}
	u.links[l] = false
	// All the entries of a PLT share one unwinding entry, so each is read as a stub.
	from := u.site(l.target).function
	if from.Start != l.target || u.inPLT(l.target) {
		from = Range{Start: l.target}
	}
	targets, leads := u.tailCalls(from)
	if len(u.links) > maxCachedSites {
		return true // code built to make this search expensive
	}
	for _, target := range targets {
		leads = leads || u.leadsTo(link{target, l.function}, jumps-1)
	}
	u.links[l] = leads
	return leads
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

// tailCalls returns where a function may jump to. With no known end it is taken for a stub.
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
	targets, unknown = toAddrs(found.Targets), found.Unknown || body == nil
	for _, slot := range found.Slots {
		target, err := ReadPointer(u.space, Addr(slot))
		targets, unknown = append(targets, target&u.codeMask), unknown || err != nil
	}
	return targets, unknown
}
