package native

import "strings"

// NeverReturns reports whether a frame's function has no way back to its caller, as one that only throws or aborts.
// frames is that frame and its callers. symbol may be empty.
func (s *Space) NeverReturns(frames []Frame, symbol string) bool {
	u := NewUnwinder(s)
	u.refresh()
	function := u.site(frames[0].Site()).function
	if function.Size() == 0 {
		return false
	}
	// The part that a compiler splits off a function seldom returns, but is no function of its own.
	if strings.Contains(symbol, ".cold") || strings.Contains(symbol, ".part.") {
		return false
	}
	if symbol == "" && (len(frames) < 2 || frames[1].Interrupted || u.calledFunction(frames[1].PC) != function.Start) {
		return false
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
