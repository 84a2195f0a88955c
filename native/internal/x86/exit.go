package x86

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

const (
	maxSimulated = 600
	maxExits     = 4
	codeWindow   = 256
)

type path struct {
	machine
	pc uint64
	// spAtCall is 16-byte aligned, like the CFA. A path on which the two alignments disagree
	// has run past a call that never returns, into some other function.
	spAtCall symbolic.Value
}

// Exits runs the code at pc forwards to the returns that it can reach, which
// gives the layout of its frame with no unwind table and no symbol. It covers
// trampolines, PLT entries and JIT output, at any instruction. The likeliest
// come first; the caller checks each against the stack.
func Exits(code symbolic.Code, pc uint64, afterCall bool) []symbolic.Exit {
	start := path{machine: newMachine(), pc: pc}
	if afterCall {
		start.spAtCall = start.Regs[RSP]
	}
	s := search{code: code, seen: map[uint64]bool{}, pending: []path{start}}
	for len(s.pending) > 0 && len(s.returns) < 2 && len(s.seen) < maxSimulated {
		next := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		s.follow(next)
	}
	exits := slices.Concat(s.returns, s.jumps)
	return exits[:min(len(exits), maxExits)]
}

type search struct {
	code    symbolic.Code
	seen    map[uint64]bool
	pending []path
	returns []symbolic.Exit
	jumps   []symbolic.Exit // indirect jumps, which may be tail calls

	window   []byte
	windowAt uint64
}

func (s *search) fetch(pc uint64) (x86asm.Inst, bool) {
	if pc < s.windowAt || pc-s.windowAt+LongestInstruction > uint64(len(s.window)) || pc+codeWindow < pc {
		s.window = s.code(pc, codeWindow)
		s.windowAt = pc
	}
	return decode(s.window[pc-s.windowAt:])
}

func (s *search) follow(p path) {
	for !s.seen[p.pc] && len(s.seen) < maxSimulated {
		s.seen[p.pc] = true
		inst, ok := s.fetch(p.pc)
		if !ok {
			return
		}
		p.pc += uint64(inst.Len)
		target, direct := branchTarget(&inst, p.pc)
		switch op := inst.Op; {
		case op == x86asm.RET:
			s.returns = p.appendExit(s.returns)
			return
		case op == x86asm.UD2 || op == x86asm.HLT || op == x86asm.INT:
			return
		case op == x86asm.CALL:
			p.spAtCall = p.Regs[RSP]
			p.execute(&inst)
		case op == x86asm.JMP && direct:
			p.pc = target
		case op == x86asm.JMP:
			s.jumps = p.appendExit(s.jumps)
			return
		case direct:
			s.pending = append(s.pending, path{p.machine, target, p.spAtCall})
		default:
			p.execute(&inst)
		}
	}
}

func (p *path) appendExit(exits []symbolic.Exit) []symbolic.Exit {
	sp := p.Regs[RSP].Plus(0)
	cfa := sp.Plus(8)
	returnAddress := p.Load(sp)
	misaligned := p.spAtCall.Known && p.spAtCall.Register == cfa.Register && (cfa.Offset-p.spAtCall.Offset)%16 != 0
	overwritten := returnAddress != symbolic.Value{Known: true, Loaded: true, Register: sp.Register, Offset: sp.Offset}
	isSound := cfa.Known && !misaligned && !overwritten
	isListed := slices.ContainsFunc(exits, func(e symbolic.Exit) bool { return e.CFA == cfa })
	if !isSound || isListed {
		return exits
	}
	return append(exits, symbolic.Exit{CFA: cfa, Regs: p.Regs})
}
