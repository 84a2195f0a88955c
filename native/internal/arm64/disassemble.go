package arm64

import (
	"encoding/binary"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

// Returns reports whether a function has a return instruction.
func Returns(body []byte) bool {
	for pc, i := range instructions(body, 0) {
		if flow, _ := i.Flow(pc); flow == Return {
			return true
		}
	}
	return false
}

// Disassemble gives an instruction's text, and what it does with memory.
func Disassemble(code []byte) (text string, reads, writes bool) {
	defer func() { _ = recover() }() // the decoder is not hardened
	inst, err := arm64asm.Decode(code)
	if err != nil {
		// It does not know the atomic operations of ARMv8.1, which all write.
		const mask, atomic, swapMask, compareAndSwap = 0x3f200c00, 0x38200000, 0x3fa07c00, 0x08a07c00
		word := binary.LittleEndian.Uint32(code)
		return "", false, word&mask == atomic || word&swapMask == compareAndSwap
	}
	text = strings.TrimSpace(arm64asm.GNUSyntax(inst))
	return text, strings.HasPrefix(text, "ld"), strings.HasPrefix(text, "st") || strings.HasPrefix(text, "dc zva")
}
