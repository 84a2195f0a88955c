package native

import (
	"github.com/pystackx/pystackx/native/internal/cfi"
	"github.com/pystackx/pystackx/native/internal/symbolic"
)

// prologueSize is how much of a function is run to see how it builds its frame.
const prologueSize = 160

func fetcher(code Memory) symbolic.Code {
	return func(addr uint64, size int) []byte { return readUpTo(code, Addr(addr), size) }
}

func ruleFor(value symbolic.Value) cfi.Rule {
	rule := cfi.Rule{Kind: cfi.Undefined, Register: value.Register, Offset: value.Offset}
	if value.Loaded {
		rule.Kind = cfi.AtRegister
	} else if value.Known {
		rule.Kind = cfi.InRegister
	}
	return rule
}

// ruleForKept takes a result of [symbolic.State.Find]. entryHeight is the CFA's height above sp at a function's start.
func ruleForKept(place symbolic.Value, entryHeight int64) cfi.Rule {
	if place.Loaded {
		return cfi.Rule{Kind: cfi.AtOffset, Offset: place.Offset - entryHeight}
	}
	return ruleFor(place)
}

// rulesFromExit gives the rules that follow from running a function to a return. The caller adds the rule for the
// return address, which differs between architectures.
func rulesFromExit(exit *symbolic.Exit, calleeSaved uint64) rules {
	r := rules{cfa: ruleFor(exit.CFA)}
	for number, value := range exit.Regs {
		if calleeSaved>>number&1 == 1 {
			r.saved = append(r.saved, registerRule{number, ruleFor(value)})
		}
	}
	return r
}

// prologueRules are for a function that has a symbol but no unwinding entry, and whose end is too far to follow, such
// as a BLAS kernel, or which never returns. The rules are nil unless the function begins by building a frame.
func (u *Unwinder) prologueRules(s *site, interrupted bool) *rules {
	const remembered = 64
	if s.module == nil {
		return nil
	}
	for _, function := range u.assembly {
		if function.Contains(s.addr) {
			return function.rulesAt(s.addr, interrupted)
		}
	}
	extent := s.module.symbolAround(s.addr)
	if extent.Size() == 0 {
		extent = Range{s.addr, s.addr + 1}
	}
	code := readUpTo(u.space, extent.Start, int(min(extent.Size(), prologueSize)))
	function := assemblyFunction{extent, u.rulesAfter(u.machine.afterPrologue(code))}
	u.assembly = u.assembly[max(len(u.assembly)-remembered, 0):]
	u.assembly = append(u.assembly, function)
	return function.rulesAt(s.addr, interrupted)
}

// An assemblyFunction has no call frame information. Its rules hold once its prologue has run.
type assemblyFunction struct {
	Range
	rules *rules
}

// rulesAt gives nil for a thread that was interrupted within the prologue, where the frame may not be built yet. A
// function that has made a call has built its frame.
func (f assemblyFunction) rulesAt(addr Addr, interrupted bool) *rules {
	if interrupted && addr-f.Start < prologueSize {
		return nil
	}
	return f.rules
}

// rulesAfter turns the state at the end of a prologue into rules. It gives nil if the prologue has built no frame.
func (u *Unwinder) rulesAfter(state symbolic.State) *rules {
	r := u.machine.entryRules()
	entryHeight := r.cfa.Offset
	// A function that aligns sp loses track of it, and keeps the old sp in a callee-saved register.
	spIsLost := !state.Regs[u.abi.sp].From(u.abi.sp)
	base := u.abi.sp
	for number, value := range state.Regs {
		pointsIntoFrame := u.abi.isCalleeSaved(number) && value.From(u.abi.sp)
		if pointsIntoFrame && (number == u.abi.fp || spIsLost) {
			base = number
		}
	}
	built := state.Regs[base]
	if !built.From(u.abi.sp) || built.Offset >= 0 {
		return nil
	}
	r.cfa.Register = uint8(base)
	r.cfa.Offset = entryHeight - built.Offset
	r.losesOthers = true
	for number := range state.Regs {
		place := state.Find(number, 0, u.abi.sp)
		switch {
		case !place.Known:
		case u.abi.isCalleeSaved(number):
			r.saved = append(r.saved, registerRule{number, ruleForKept(place, entryHeight)})
		case u.abi.hasLinkRegister() && number == u.abi.link:
			r.returnAddress = ruleForKept(place, entryHeight)
		}
	}
	return &r
}

func toAddrs(values []uint64) []Addr {
	addrs := make([]Addr, len(values))
	for i, value := range values {
		addrs[i] = Addr(value)
	}
	return addrs
}
