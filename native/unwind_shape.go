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

// ruleForKept takes a result of [symbolic.State.Find]. entryHeight is the CFA's above sp at a function's start.
func ruleForKept(place symbolic.Value, entryHeight int64) cfi.Rule {
	if place.Loaded {
		return cfi.Rule{Kind: cfi.AtOffset, Offset: place.Offset - entryHeight}
	}
	return ruleFor(place)
}

// rulesFromExit leaves the return address to the machine.
func rulesFromExit(exit *symbolic.Exit, calleeSaved uint64) rules {
	r := rules{cfa: ruleFor(exit.CFA)}
	for number, value := range exit.Regs {
		if calleeSaved>>number&1 == 1 {
			r.saved = append(r.saved, registerRule{number, ruleFor(value)})
		}
	}
	return r
}

// prologueRules are for a function that has a symbol but no unwinding entry, and whose
// end is too far to follow, such as a BLAS kernel, or which has none. They are nil unless it begins by building a frame.
func (u *Unwinder) prologueRules(s *site, interrupted bool) *rules {
	if s.module == nil {
		return nil
	}
	for _, known := range u.handWritten {
		if known.Contains(s.addr) {
			return known.at(s.addr, interrupted)
		}
	}
	extent := s.module.symbolAround(s.addr)
	if extent.Size() == 0 {
		extent = Range{s.addr, s.addr + 1}
	}
	function := handWritten{extent, u.rulesAfter(u.machine.afterPrologue(readUpTo(u.space, extent.Start,
		int(min(extent.Size(), prologueSize)))))}
	const remembered = 64
	u.handWritten = append(u.handWritten[max(len(u.handWritten)-remembered, 0):], function)
	return function.at(s.addr, interrupted)
}

type handWritten struct {
	Range
	rules *rules
}

// at gives nothing within the prologue, where the frame may not be built yet. By the time of a call it is.
func (f handWritten) at(addr Addr, interrupted bool) *rules {
	if interrupted && addr-f.Start < prologueSize {
		return nil
	}
	return f.rules
}

func (u *Unwinder) rulesAfter(state symbolic.State) *rules {
	r := u.machine.entryRules()
	entryHeight := r.cfa.Offset
	// A function that aligns sp keeps the old one in a register.
	base := u.abi.sp
	for number, value := range state.Regs {
		if u.abi.calleeSaved>>number&1 == 1 && value.From(u.abi.sp) &&
			(number == u.abi.fp || !state.Regs[u.abi.sp].From(u.abi.sp)) {
			base = number
		}
	}
	if built := state.Regs[base]; !built.From(u.abi.sp) || built.Offset >= 0 {
		return nil
	}
	r.cfa.Register = uint8(base)
	r.cfa.Offset = entryHeight - state.Regs[base].Offset
	r.losesOthers = true
	for number := range state.Regs {
		switch place := state.Find(number, 0, u.abi.sp); {
		case place.Known && u.abi.calleeSaved>>number&1 == 1:
			r.saved = append(r.saved, registerRule{number, ruleForKept(place, entryHeight)})
		case place.Known && number == u.abi.link && u.abi.link != 0:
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
