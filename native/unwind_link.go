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

// surelyCalled reports whether that call names function, or leads there by PLT entries and other direct jumps.
func (u *Unwinder) surelyCalled(returnAddress Addr, function Range) bool {
	const maxJumps = 4
	if returnAddress == 0 {
		return false
	}
	target := u.callAt(returnAddress).target
	return target != 0 && u.surelyLeadsTo(link{target, function}, maxJumps)
}

func (u *Unwinder) surelyLeadsTo(l link, jumps int) bool {
	if l.function.Contains(l.target) {
		return true
	}
	leads, asked := u.sureLinks[l]
	if asked || jumps == 0 || len(u.sureLinks) > maxCachedSites {
		return leads
	}
	u.sureLinks[l] = false
	targets, _ := u.tailCalls(u.codeFrom(l.target))
	for _, target := range targets {
		leads = leads || u.surelyLeadsTo(link{target, l.function}, jumps-1)
	}
	u.sureLinks[l] = leads
	return leads
}

// codeFrom returns the function that begins at target, or a range with no end for a stub.
// All the entries of a PLT share one unwinding entry, so each is read as a stub.
func (u *Unwinder) codeFrom(target Addr) Range {
	if function := u.site(target).function; function.Start == target && !u.inPLT(target) {
		return function
	}
	return Range{Start: target}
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
		extent.Start = min(max(extent.Start, s.module.bias+Addr(s.module.ehFrame.EndBefore(uint64(s.addr-s.module.bias)))),
			s.addr)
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
	targets, leads := u.tailCalls(u.codeFrom(l.target))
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
	targets = toAddrs(found.Targets)
	unknown = found.Unknown || body == nil
	for _, slot := range found.Slots {
		target, err := ReadPointer(u.space, Addr(slot))
		targets = append(targets, target&u.codeMask)
		unknown = unknown || err != nil
	}
	return targets, unknown
}
