// Package x86 reads x86-64 machine code for what unwind tables and symbols do not say. It works on bytes that it is
// given, and touches nothing else. Begin reading at machine.go, which exit.go and prologue.go run.
package x86

import (
	"bytes"
	"iter"

	"golang.org/x/arch/x86/x86asm"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

// DWARF register numbers (System V AMD64 ABI, figure 3.36).
const (
	RAX = iota
	RDX
	RCX
	RBX
	RSI
	RDI
	RBP
	RSP
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
	RIP
)

// CalleeSaved has a bit for each register that a call preserves, but for RSP.
const CalleeSaved = 1<<RBX | 1<<RBP | 1<<R12 | 1<<R13 | 1<<R14 | 1<<R15

// LongestInstruction is in bytes.
const LongestInstruction = 15

func decode(code []byte) (inst x86asm.Inst, ok bool) {
	if bytes.HasPrefix(code, []byte{0xf3, 0x0f, 0x1e, 0xfa}) {
		return x86asm.Inst{Op: x86asm.NOP, Len: 4}, true // endbr64, which x86asm lacks
	}
	defer func() {
		if recover() != nil {
			ok = false
		}
	}()
	inst, err := x86asm.Decode(code, 64)
	return inst, err == nil && inst.Op != 0
}

// instructions yields each instruction of body with the address that follows it.
func instructions(body []byte, addr uint64) iter.Seq2[*x86asm.Inst, uint64] {
	return func(yield func(*x86asm.Inst, uint64) bool) {
		for at := 0; at < len(body); {
			inst, ok := decode(body[at:])
			at += inst.Len
			if !ok || !yield(&inst, addr+uint64(at)) {
				return
			}
		}
	}
}

// register returns the DWARF number of the general register that arg is, or is part of.
func register(arg x86asm.Arg) (number int, whole, ok bool) {
	inEncodingOrder := [...]int{RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15}
	switch r, _ := arg.(x86asm.Reg); {
	case r >= x86asm.AL && r <= x86asm.BL:
		return inEncodingOrder[r-x86asm.AL], false, true
	case r >= x86asm.AH && r <= x86asm.R15B:
		return inEncodingOrder[r-x86asm.AH], false, true
	case r >= x86asm.AX && r <= x86asm.R15:
		return inEncodingOrder[(r-x86asm.AX)%16], r >= x86asm.RAX, true
	}
	return 0, false, false
}

// branchTarget returns where a direct jump or call goes.
func branchTarget(inst *x86asm.Inst, next uint64) (uint64, bool) {
	rel, ok := inst.Args[0].(x86asm.Rel)
	return next + uint64(int64(rel)), ok
}

// staticAddress returns the address of a memory operand that depends on no general register.
func staticAddress(arg x86asm.Arg, next uint64) (uint64, bool) {
	mem, ok := arg.(x86asm.Mem)
	switch {
	case !ok || mem.Index != 0 || mem.Segment == x86asm.FS || mem.Segment == x86asm.GS:
		return 0, false
	case mem.Base == x86asm.RIP:
		return next + uint64(int64(int32(mem.Disp))), true
	}
	return uint64(mem.Disp), mem.Base == 0
}

// IsSigreturn reports whether the code at pc is the rt_sigreturn trampoline.
func IsSigreturn(code symbolic.Code, pc uint64) bool {
	const trampoline = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05" // mov $15,%rax; syscall
	return string(code(pc, len(trampoline))) == trampoline
}
