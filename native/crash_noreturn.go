package native

import "strings"

// NeverReturns reports whether a frame's function has no way back to its caller, as one that only throws or aborts.
// frames is that frame and its callers. symbol may be empty. calleeNeverReturns is the answer for the frame inside it.
func (s *Space) NeverReturns(frames []Frame, symbol string, calleeNeverReturns bool) bool {
	u := NewUnwinder(s)
	u.refresh()
	function := u.site(frames[0].Site()).function
	// The part that a compiler splits off a function seldom returns, but is no function of its own.
	if function.Size() == 0 || strings.Contains(symbol, ".cold") || strings.Contains(symbol, ".part.") {
		return false
	}
	// A helper is called by name. What is called through a pointer is someone's own code, which the optimiser may have
	// proved to fail.
	if len(frames) < 2 || frames[1].Interrupted || !u.surelyCalled(frames[1].PC, function) {
		return false
	}
	// With no symbol, only the call itself tells a function from such a part, which is reached by a jump.
	if symbol == "" && u.calledFunction(frames[1].PC) != function.Start {
		return false
	}
	// Unoptimised code has its return all the same, after a call that nothing leads around.
	before := Range{function.Start, frames[0].PC}
	if targets, unknown := u.tailCalls(before); calleeNeverReturns && !unknown && len(targets) == 0 &&
		!u.machine.returns(s.codeOf(before)) {
		return true
	}
	const mostParts = 8
	parts := Ranges{function}
	for i := 0; i < len(parts); i++ {
		body := u.space.codeOf(parts[i])
		targets, unknown := u.tailCalls(parts[i])
		if unknown || len(parts) > mostParts || u.machine.returns(body) {
			return false
		}
		for _, target := range targets {
			switch part := u.site(target).function; {
			case parts.Contains(target):
			case part.Size() == 0 || u.inPLT(target):
				return false
			default:
				parts = append(parts, part)
			}
		}
	}
	return true
}

// calledFunction returns where the call before a return address leads, through a PLT entry. It is 0 if not known.
func (u *Unwinder) calledFunction(returnAddress Addr) Addr {
	target := u.callAt(returnAddress).target
	if target != 0 && u.inPLT(target) {
		if targets, _ := u.tailCalls(Range{Start: target}); len(targets) == 1 {
			return targets[0]
		}
	}
	return target
}
