package x86

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// Returns reports whether a function has a return instruction, or code that cannot be decoded.
func Returns(body []byte) bool {
	decoded := uint64(0)
	for inst, next := range instructions(body, 0) {
		if inst.Op == x86asm.RET {
			return true
		}
		decoded = next
	}
	return decoded != uint64(len(body))
}

// Disassemble gives an instruction's text, and what it does at the address that faulted.
// value gives a register's value, if that is known. address is 0 if the fault's address is not known.
func Disassemble(code []byte, pc, address uint64, value func(int) (uint64, bool)) (text string, reads, writes bool) {
	inst, ok := decode(code)
	if !ok {
		return "", false, false
	}
	defer func() { _ = recover() }() // as in decode
	text = x86asm.GNUSyntax(inst, pc, nil)
	// x86asm leaves an operand empty if the operand is the absolute address 0.
	if slices.Contains(inst.Args[:], x86asm.Arg(x86asm.Mem{Scale: 1})) {
		text = strings.Replace(text+",", ",,", ",0x0,", 1)
		text = strings.Replace(text, " ,", " 0x0,", 1)
		text = strings.TrimSuffix(text, ",")
	}
	near := func(number int) bool {
		const reach = 64
		pointer, known := value(number)
		return known && address-pointer+reach < 2*reach
	}
	isMemory := func(arg x86asm.Arg) bool {
		_, is := arg.(x86asm.Mem)
		return is
	}
	switch name := inst.Op.String(); {
	case inst.Op == x86asm.CALL || inst.Op == x86asm.PUSH:
		writes = address != 0 && near(RSP)
		return text, !writes && isMemory(inst.Args[0]) && address != 0, writes
	case inst.Op == x86asm.POP || inst.Op == x86asm.LEAVE:
		return text, true, false
	case isMemory(inst.Args[0]) && isMemory(inst.Args[1]): // a string instruction
		copies := strings.HasPrefix(name, "MOVS")
		source, _ := value(RSI)
		destination, _ := value(RDI)
		// A copy that is interrupted has its pointers at, or not far before, the fault.
		writes = copies && address-destination < address-source
		return text, !copies || address != 0 && !writes, writes && address != 0
	case isMemory(inst.Args[0]):
		return text, true, !onlyReadsFirst(name)
	}
	return text, slices.ContainsFunc(inst.Args[:], isMemory), inst.Op == x86asm.XCHG
}

// onlyReadsFirst is true of the instructions whose first operand is not a destination.
func onlyReadsFirst(name string) bool {
	if strings.HasPrefix(name, "F") { // x87, where only the stores write
		return !strings.Contains(name, "ST") && !strings.Contains(name, "SAVE") || strings.Contains(name, "RSTOR")
	}
	return slices.Contains([]string{"CMP", "TEST", "BT", "JMP", "MUL", "IMUL", "DIV", "IDIV", "LDMXCSR", "VLDMXCSR"}, name) ||
		strings.HasPrefix(name, "XRSTOR")
}
