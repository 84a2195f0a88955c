// Package symbolic follows what machine code does to registers and the stack, without knowing their values. It
// has only the [State], and touches nothing else. The packages x86 and arm64 run instructions on a State.
package symbolic

// Registers is enough for the general registers of each architecture, by DWARF number.
const Registers = 32

// A Value is expressed in the registers as they were where a simulation began:
// Register+Offset, or if Loaded the word stored there.
type Value struct {
	Known, Loaded bool
	Register      uint8
	Offset        int64
}

// Original is what a register held at the start.
func Original(register int) Value { return Value{Known: true, Register: uint8(register)} }

// Plus is unknown for a value that has been loaded.
func (v Value) Plus(n int64) Value {
	if !v.Known || v.Loaded {
		return Value{}
	}
	v.Offset += n
	return v
}

// From reports whether a value is at a known distance from what a register held.
func (v Value) From(register int) bool { return v.Known && !v.Loaded && int(v.Register) == register }

type store struct{ addr, value Value }

// A State is the registers, and what has been stored. A copy may go its own way.
type State struct {
	Regs   [Registers]Value
	stores []store
}

// Start returns the state in which nothing has run.
func Start() (s State) {
	for i := range s.Regs {
		s.Regs[i] = Original(i)
	}
	return s
}

// Load returns the word at an address.
func (s *State) Load(addr Value) Value {
	for i := len(s.stores) - 1; i >= 0; i-- {
		if s.stores[i].addr == addr {
			return s.stores[i].value
		}
	}
	addr.Loaded = addr.Known
	return addr
}

// Store ignores an address that is not known.
func (s *State) Store(addr, value Value) {
	if addr.Known {
		// Branches share the list, so never append in place.
		s.stores = append(s.stores[:len(s.stores):len(s.stores)], store{addr, value})
	}
}

// Clobber forgets the registers whose bits are not in kept.
func (s *State) Clobber(kept uint64) {
	for i := range s.Regs {
		if kept>>i&1 == 0 {
			s.Regs[i] = Value{}
		}
	}
}

// Find says where a register's original value is now: in one of the registers
// whose bits are in among or, if Loaded, at an offset from the original sp.
func (s *State) Find(register int, among uint64, sp int) Value {
	for number, value := range s.Regs {
		if value == Original(register) && among>>number&1 == 1 {
			return Original(number)
		}
	}
	for _, each := range s.stores {
		if each.addr.From(sp) && s.Load(each.addr) == Original(register) {
			return Value{Known: true, Loaded: true, Register: uint8(sp), Offset: each.addr.Offset}
		}
	}
	return Value{}
}

// An Exit is the state in which a function will return to its caller.
type Exit struct {
	CFA  Value
	Regs [Registers]Value
}

// Departures is where a function may jump to, other than within itself.
type Departures struct {
	// Slots hold further targets. Unknown is set if the function may jump elsewhere too.
	Targets, Slots []uint64
	Unknown        bool
}

// Code returns the size bytes at addr, or as many of them as can be read.
type Code func(addr uint64, size int) []byte
