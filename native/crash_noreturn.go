package native

import "strings"

// NeverReturns reports whether a frame's function has no way back to its caller, like a helper that only throws or
// aborts. frames is the frame and its callers. symbol may be empty. calleeNeverReturns is the answer for the next frame
// inwards.
func (s *Space) NeverReturns(frames []Frame, symbol string, calleeNeverReturns bool) bool {
	u := NewUnwinder(s)
	u.refresh()
	function := u.site(frames[0].Site()).function
	// A fragment that a compiler has split off a function seldom returns, but is no function of its own.
	isFragment := strings.Contains(symbol, ".cold") || strings.Contains(symbol, ".part.")
	if function.Size() == 0 || isFragment {
		return false
	}
	// A helper is called by name. A function that is called through a pointer is someone's own code, which the
	// optimiser may have proved to fail.
	if len(frames) < 2 || frames[1].Interrupted || !u.surelyCalled(frames[1].PC, function) {
		return false
	}
	// With no symbol, only the call itself tells a function from a fragment, which is reached by a jump.
	if symbol == "" && u.calledFunction(frames[1].PC) != function.Start {
		return false
	}
	// Unoptimised code has a return instruction even after a call that never returns and cannot be avoided.
	if calleeNeverReturns && u.runsStraightThrough(Range{function.Start, frames[0].PC}) {
		return true
	}
	return !u.mayReturn(function)
}

// runsStraightThrough reports whether no return or jump leaves some code before its end.
func (u *Unwinder) runsStraightThrough(code Range) bool {
	targets, unknown := u.tailCalls(code)
	return !unknown && len(targets) == 0 && !u.machine.returns(u.space.codeOf(code))
}

// mayReturn looks for a return instruction in a function, and in all the code that the function jumps to.
func (u *Unwinder) mayReturn(function Range) bool {
	const mostParts = 8
	parts := Ranges{function}
	for i := 0; i < len(parts); i++ {
		targets, unknown := u.tailCalls(parts[i])
		if unknown || len(parts) > mostParts || u.machine.returns(u.space.codeOf(parts[i])) {
			return true
		}
		for _, target := range targets {
			if parts.Contains(target) {
				continue
			}
			part := u.site(target).function
			if part.Size() == 0 || u.inPLT(target) {
				return true
			}
			parts = append(parts, part)
		}
	}
	return false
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
