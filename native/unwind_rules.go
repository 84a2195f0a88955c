package native

import (
	"bytes"

	"github.com/pystackx/pystackx/native/internal/cfi"
)

// rules say how to get from a frame's registers to its caller's. They come from
// call frame information or from reading machine code.
type rules struct {
	cfa           cfi.Rule
	returnAddress cfi.Rule
	saved         []registerRule
	// losesOthers is set if a callee-saved register that has no rule is unknown in the caller, and not unchanged.
	losesOthers bool
	signal      bool
}

type registerRule struct {
	number int
	cfi.Rule
}

// rulesFromRow copies the row's expressions, since shared rules may outlive the mapping of a debug file.
func rulesFromRow(row *cfi.Row) *rules {
	r := &rules{cfa: row.CFA, returnAddress: row.Rules[row.ReturnRegister], signal: row.Signal}
	if kind := r.returnAddress.Kind; kind == cfi.Unspecified || kind == cfi.Same {
		r.returnAddress = cfi.Rule{Kind: cfi.InRegister, Register: row.ReturnRegister}
	}
	r.cfa.Expression = bytes.Clone(r.cfa.Expression)
	r.returnAddress.Expression = bytes.Clone(r.returnAddress.Expression)
	for number, rule := range row.Rules {
		if rule.Kind != cfi.Unspecified && number != int(row.ReturnRegister) {
			rule.Expression = bytes.Clone(rule.Expression)
			r.saved = append(r.saved, registerRule{number, rule})
		}
	}
	return r
}

// outermost reports whether the frame declares that it has no caller.
func (r *rules) outermost() bool { return r.returnAddress.Kind == cfi.Undefined }

// base returns the register that the CFA depends on. An expression is taken to use the frame pointer, as the expression
// of a function that aligns its stack does.
func (r *rules) base(abi *abi) int {
	if r.cfa.Kind == cfi.IsExpression {
		return abi.fp
	}
	return int(r.cfa.Register)
}

// apply works out the caller's registers from a frame's. It returns the frame's CFA, or 0, and whether the return
// address was found.
func (r *rules) apply(abi *abi, regs, caller *Regs, mem Memory) (cfa Addr, ok bool) {
	cfa, ok = evaluate(&r.cfa, 0, regs, mem)
	if !ok {
		return 0, false
	}
	pc, ok := evaluate(&r.returnAddress, cfa, regs, mem)
	if !ok {
		return cfa, false
	}
	*caller = *regs
	caller.known &= abi.calleeSaved
	if r.losesOthers {
		caller.known = 0
	}
	caller.Set(abi.sp, cfa)
	for i := range r.saved {
		saved := &r.saved[i]
		value, known := evaluate(&saved.Rule, cfa, regs, mem)
		if saved.Kind == cfi.Same {
			value, known = regs.Get(saved.number)
		}
		if known {
			caller.Set(saved.number, value)
		} else if saved.number != abi.sp {
			caller.forget(saved.number)
		}
	}
	caller.Set(abi.pc, pc)
	return cfa, true
}

func evaluate(rule *cfi.Rule, cfa Addr, regs *Regs, mem Memory) (value Addr, known bool) {
	switch rule.Kind {
	case cfi.IsOffset, cfi.AtOffset:
		value = cfa + Addr(rule.Offset)
		known = true
	case cfi.InRegister, cfi.AtRegister:
		value, known = regs.Get(int(rule.Register))
		value += Addr(rule.Offset)
	case cfi.IsExpression, cfi.AtExpression:
		value, known = evaluateExpression(rule.Expression, cfa, *regs, mem)
	}
	isAddress := rule.Kind == cfi.AtOffset || rule.Kind == cfi.AtRegister || rule.Kind == cfi.AtExpression
	if isAddress && known {
		loaded, err := ReadPointer(mem, value)
		return loaded, err == nil
	}
	return value, known
}

func evaluateExpression(expression []byte, cfa Addr, regs Regs, mem Memory) (Addr, bool) {
	register := func(number int) (uint64, bool) {
		value, known := regs.Get(number)
		return uint64(value), known
	}
	read := func(p []byte, addr uint64) error { return mem.Read(Addr(addr), p) }
	value, err := cfi.Evaluate(expression, uint64(cfa), register, read)
	return Addr(value), err == nil
}
