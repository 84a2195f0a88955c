package arm64

import (
	"slices"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

const maxSimulated, maxExits, codeWindow = 1200, 4, 256

// MakesCall reports whether code begins by making one system call.
func MakesCall(code []byte, number Instruction) bool {
	const loadNumber = 0xd2800008 // mov x8, #0
	return At(code) == loadNumber|number<<5 && At(code[Size:]) == SystemCall
}

// Exits runs the code at pc forwards to the returns that it can reach, likeliest first. A path that has
// run past a call that never returns, into another function, gives itself away by not knowing the link register.
func Exits(code symbolic.Code, pc uint64) []symbolic.Exit {
	type path struct {
		machine
		pc uint64
	}
	var returns, jumps []symbolic.Exit
	var window []byte
	var windowAt uint64
	seen := map[uint64]bool{}
	for pending := []path{{newMachine(), pc}}; len(pending) > 0 && len(returns) < 2; {
		p := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for going := true; going && !seen[p.pc] && len(seen) < maxSimulated; {
			seen[p.pc] = true
			if p.pc-windowAt >= uint64(len(window)) {
				window = code(p.pc, codeWindow)
				windowAt = p.pc
			}
			i := At(window[p.pc-windowAt:])
			flow, target := i.Flow(p.pc)
			p.execute(i, p.pc)
			p.pc += Size
			switch flow {
			case Jump:
				p.pc = target
			case Branch:
				pending = append(pending, path{p.machine, target})
			case Return:
				returns = p.appendExit(returns)
				going = false
			case IndirectJump: // which may be a tail call
				jumps = p.appendExit(jumps)
				going = false
			case Trap:
				going = false
			}
		}
	}
	exits := slices.Concat(returns, jumps)
	return exits[:min(len(exits), maxExits)]
}

func (m *machine) appendExit(exits []symbolic.Exit) []symbolic.Exit {
	cfa := m.Regs[SP].Plus(0)
	link := m.Regs[LR]
	isKnown := cfa.Known && link.Known && link.Register != zero
	isListed := slices.ContainsFunc(exits, func(e symbolic.Exit) bool { return e.CFA == cfa && e.Regs[LR] == link })
	if !isKnown || isListed {
		return exits
	}
	return append(exits, symbolic.Exit{CFA: cfa, Regs: m.Regs})
}

// Prologue runs a function from its start until it calls, or branches with its frame built.
func Prologue(code []byte) symbolic.State {
	m := newMachine()
	for pc, i := range instructions(code, 0) {
		flow, _ := i.Flow(pc)
		// A quick exit may come before the frame is built.
		hasFrame := m.Regs[SP] != symbolic.Original(SP)
		if flow == Call || flow == IndirectCall || flow != Next && hasFrame {
			break
		}
		m.execute(i, pc)
	}
	return m.State
}

// FramePointerHeight returns how far above sp a prologue leaves x29. It fails if the function keeps no frame pointer.
func FramePointerHeight(prologue []byte) (height uint64, ok bool) {
	state := Prologue(prologue)
	sp := state.Regs[SP]
	fp := state.Regs[FP]
	if !sp.From(SP) || !fp.From(SP) || sp.Offset > fp.Offset {
		return 0, false
	}
	return uint64(fp.Offset - sp.Offset), true
}

// MayResizeFrame reports whether body might call alloca: whether it subtracts a register from sp, or moves a register into sp.
func MayResizeFrame(body []byte) bool {
	for _, i := range instructions(body, 0) {
		from := i.bits(5, 5)
		subtractsRegister := i.is(0xffe0001f, 0xcb20001f)
		movesRegister := i.is(0xbf80001f, 0x9100001f) && from != SP && from != FP
		if subtractsRegister || movesRegister {
			return true
		}
	}
	return false
}
