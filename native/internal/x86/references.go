package x86

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

// A Call is the instruction before a return address. Code cannot be decoded
// backwards with certainty, so both readings may hold at once.
type Call struct {
	Target   uint64 // of a direct call, else 0
	Indirect bool
	Slot     uint64 // of a call through a fixed address, else 0
}

// CallBefore reads the bytes that end at a return address.
func CallBefore(before []byte, returnAddress uint64) (call Call) {
	n := len(before)
	if n >= 5 && before[n-5] == 0xe8 {
		call.Target = returnAddress + uint64(int32(binary.LittleEndian.Uint32(before[n-4:])))
	}
	if n >= 6 && before[n-6] == 0xff && before[n-5] == 0x15 {
		call.Slot = returnAddress + uint64(int32(binary.LittleEndian.Uint32(before[n-4:])))
	}
	for size := 2; size <= min(n, 7); size++ {
		tail := before[n-size:]
		isIndirectCall := tail[0] == 0xff && tail[1]>>3&7 == 2
		if isIndirectCall && 1+operandSize(tail[1:]) == size {
			call.Indirect = true
		}
	}
	return call
}

// operandSize counts a ModRM byte and the SIB byte and displacement that it calls for.
func operandSize(operand []byte) int {
	mod := operand[0] >> 6
	base := operand[0] & 7
	size := 1
	if mod != 3 && base == 4 {
		size++
		if len(operand) < size {
			return size
		}
		base = operand[1] & 7
	}
	switch {
	case mod == 1:
		return size + 1
	case mod == 2, mod == 0 && base == 5:
		return size + 4
	}
	return size
}

// LongJumps returns the targets of all that looks like a 32-bit jump out of body.
// It does not decode, which makes it fast, and some of its results spurious.
func LongJumps(body []byte, addr uint64) []uint64 {
	var targets []uint64
	end := addr + uint64(len(body))
	for _, opcode := range []byte{0xe9, 0x0f} {
		for rest := body; ; {
			at := bytes.IndexByte(rest, opcode)
			rest = rest[at+1:]
			if at < 0 || len(rest) < 4 {
				break
			}
			operand := rest
			if opcode == 0x0f {
				operand = rest[1:]
				if rest[0]&0xf0 != 0x80 || len(operand) < 4 {
					continue
				}
			}
			target := end - uint64(len(operand)-4) + uint64(int32(binary.LittleEndian.Uint32(operand)))
			if target < addr || target >= end {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

// FindDepartures decodes a function. If stub is set it ends at the first unconditional jump.
func FindDepartures(body []byte, addr uint64, stub bool) symbolic.Departures {
	var d symbolic.Departures
	end := addr + uint64(len(body))
	decoded := addr
	for inst, next := range instructions(body, addr) {
		decoded = next
		if target, direct := branchTarget(inst, next); direct {
			leavesBody := target < addr || target >= end
			if inst.Op != x86asm.CALL && (leavesBody || stub) {
				d.Targets = append(d.Targets, target)
			}
		} else if inst.Op == x86asm.JMP {
			if slot, static := staticAddress(inst.Args[0], next); static {
				d.Slots = append(d.Slots, slot)
			} else {
				d.Unknown = true
			}
		}
		if stub && inst.Op == x86asm.JMP {
			return d
		}
	}
	d.Unknown = d.Unknown || decoded != end || stub
	return d
}

// DataReferences returns, in order, the fixed addresses that a function mentions.
func DataReferences(body []byte, addr uint64) []uint64 {
	const lowestAddress = 0x10000
	var addrs []uint64
	for inst, next := range instructions(body, addr) {
		for _, arg := range inst.Args {
			if static, ok := staticAddress(arg, next); ok {
				addrs = append(addrs, static)
			} else if imm, ok := arg.(x86asm.Imm); ok && inst.Op == x86asm.MOV && imm >= lowestAddress {
				addrs = append(addrs, uint64(imm))
			}
		}
	}
	return addrs
}
