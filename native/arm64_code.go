package native

import (
	"github.com/pystackx/pystackx/native/internal/arm64"
	"github.com/pystackx/pystackx/native/internal/cfi"
	"github.com/pystackx/pystackx/native/internal/symbolic"
)

type aarch64 struct{}

var arm64RegisterNames = [...]string{
	"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
	"x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp", "pc",
}

func (aarch64) abi() abi {
	return abi{
		pc: arm64.PC, sp: arm64.SP, fp: arm64.FP, link: arm64.LR, calleeSaved: arm64.CalleeSaved, arguments: 8,
		names: arm64RegisterNames[:], firstVector: 64, vectors: 32,
	}
}

func instructionAt(code Memory, pc Addr) arm64.Instruction {
	return arm64.At(readUpTo(code, pc, arm64.Size))
}

func (aarch64) callBefore(code Memory, returnAddress Addr) call {
	if returnAddress%arm64.Size != 0 {
		return call{readable: true}
	}
	at := returnAddress - arm64.Size
	word := readUpTo(code, at, arm64.Size)
	flow, target := arm64.At(word).Flow(uint64(at))
	if flow != arm64.Call {
		target = 0
	}
	return call{readable: word != nil, target: Addr(target), indirect: flow == arm64.IndirectCall}
}

func (a aarch64) shapeRules(code Memory, pc Addr, interrupted bool) (all []rules) {
	const sigreturn = 139
	if arm64.MakesCall(readUpTo(code, pc, 2*arm64.Size), sigreturn) ||
		interrupted && arm64.MakesCall(readUpTo(code, pc-arm64.Size, 2*arm64.Size), sigreturn) {
		return []rules{a.sigreturnRules()}
	}
	for _, exit := range arm64.Exits(fetcher(code), uint64(pc)) {
		r := rulesFromExit(&exit, arm64.CalleeSaved)
		r.returnAddress = ruleFor(exit.Regs[arm64.LR])
		all = append(all, r)
	}
	return all
}

func (aarch64) exitsThread(code []byte) bool {
	const exit = 93
	return arm64.MakesCall(code, exit)
}

func (aarch64) afterPrologue(code []byte) symbolic.State { return arm64.Prologue(code) }

func (aarch64) entryRules() rules {
	return rules{cfa: cfi.Rule{Kind: cfi.InRegister, Register: arm64.SP},
		returnAddress: cfi.Rule{Kind: cfi.InRegister, Register: arm64.LR}}
}

// framePointerRules give only a lower bound for the CFA, as the frame record may lie anywhere in its frame.
func (aarch64) framePointerRules() rules {
	return rules{
		cfa:           cfi.Rule{Kind: cfi.InRegister, Register: arm64.FP, Offset: 16},
		returnAddress: cfi.Rule{Kind: cfi.AtOffset, Offset: -8},
		saved:         []registerRule{{arm64.FP, cfi.Rule{Kind: cfi.AtOffset, Offset: -16}}},
		losesOthers:   true,
	}
}

// Offsets in struct rt_sigframe, which sp points at when a handler returns. The registers are x0 to x30, sp and pc.
const arm64FaultAddress, arm64Registers, arm64Records = 304, 312, 592

func (aarch64) sigreturnRules() rules {
	saved := func(number int) cfi.Rule {
		return cfi.Rule{Kind: cfi.AtRegister, Register: arm64.SP, Offset: int64(arm64Registers + number*wordSize)}
	}
	r := rules{signal: true, cfa: saved(arm64.SP), returnAddress: saved(arm64.PC)}
	for number := range arm64.SP {
		r.saved = append(r.saved, registerRule{number, saved(number)})
	}
	return r
}

func (aarch64) framePointerHeight(prologue []byte) (uint64, bool) {
	return arm64.FramePointerHeight(prologue)
}

// leastHeight gives no bound. GCC aligns a pointer into the frame here, and not sp.
func (aarch64) leastHeight([]byte) (least, alignment uint64) { return 0, 0 }

func (aarch64) mayResizeFrame(body []byte) bool { return arm64.MayResizeFrame(body) }

func (aarch64) longJumps(body []byte, at Addr) []Addr {
	return toAddrs(arm64.LongJumps(body, uint64(at)))
}

func (aarch64) dataReferences(body []byte, at Addr) []Addr {
	return toAddrs(arm64.DataReferences(body, uint64(at)))
}

func (aarch64) departures(body []byte, at Addr, stub bool) symbolic.Departures {
	return arm64.FindDepartures(body, uint64(at), stub)
}
