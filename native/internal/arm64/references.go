package arm64

import (
	"slices"

	"github.com/pystackx/pystackx/native/internal/symbolic"
)

// LongJumps returns the targets of the jumps that leave body.
func LongJumps(body []byte, addr uint64) (targets []uint64) {
	for pc, i := range instructions(body, addr) {
		if flow, target := i.Flow(pc); (flow == Jump || flow == Branch) && target-addr >= uint64(len(body)) {
			targets = append(targets, target)
		}
	}
	return targets
}

// FindDepartures returns where a function may jump to. A stub, such as a PLT entry, ends at its first jump.
func FindDepartures(body []byte, addr uint64, stub bool) (found symbolic.Departures) {
	if !stub {
		found.Targets = LongJumps(body, addr)
	}
	m := newMachine()
	for pc, i := range instructions(body, addr) {
		flow, target := i.Flow(pc)
		switch through := m.get(i.bits(5, 5)); {
		case flow == Jump && stub:
			found.Targets = append(found.Targets, target)
		case flow != IndirectJump:
		case through.From(zero):
			found.Targets = append(found.Targets, uint64(through.Offset))
		case through.Loaded && through.Register == zero:
			found.Slots = append(found.Slots, uint64(through.Offset))
		default:
			found.Unknown = true
		}
		if flow == Next {
			m.execute(i, pc)
			continue
		}
		if stub {
			break
		}
		m = newMachine() // other paths may come in after a jump
	}
	return found
}

// DataReferences returns the fixed addresses that code reads or writes, and then those that it only computes.
// Several variables may be reached from one such address.
func DataReferences(body []byte, addr uint64) (accessed []uint64) {
	var computed []uint64
	m := newMachine()
	for pc, i := range instructions(body, addr) {
		if flow, _ := i.Flow(pc); flow == Return {
			continue
		}
		m.execute(i, pc)
		result := m.Regs[i.bits(0, 5)]
		isAddOrADR := i.is(0xff800000, 0x91000000) || i.is(0x9f000000, 0x10000000)
		if m.accessed.From(zero) {
			accessed = append(accessed, uint64(m.accessed.Offset))
		} else if isAddOrADR && result.From(zero) {
			computed = append(computed, uint64(result.Offset))
		}
	}
	return slices.Concat(accessed, computed)
}

// Straight runs code from its start. It fails at a branch, past which the text is no guide to what ran.
func Straight(code []byte, addr uint64) (symbolic.State, bool) {
	m := newMachine()
	for pc, i := range instructions(code, addr) {
		flow, _ := i.Flow(pc)
		if flow == Return {
			break
		}
		if flow != Next && flow != Call && flow != IndirectCall {
			return m.State, false
		}
		m.execute(i, pc)
	}
	return m.State, true
}

// Fixed reports whether a value is a constant address or, if loaded is set, the word at a constant address.
func Fixed(value symbolic.Value) (addr uint64, loaded, ok bool) {
	return uint64(value.Offset), value.Loaded, value.Known && value.Register == zero
}

// Argument returns what is in a register at the last instruction of code.
func Argument(code []byte, addr uint64, register int) symbolic.Value {
	m := newMachine()
	joins := map[uint64]bool{}
	for pc, i := range instructions(code, addr) {
		if joins[pc] {
			m = newMachine() // another path, with other values, comes in here
		}
		if pc+Size == addr+uint64(len(code)) {
			return m.Regs[register]
		}
		flow, target := i.Flow(pc)
		m.execute(i, pc)
		if flow == Jump || flow == Return || flow == IndirectJump {
			m = newMachine()
		}
		joins[target] = true
	}
	return symbolic.Value{}
}
