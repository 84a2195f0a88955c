package native

import "github.com/pystackx/pystackx/native/internal/cursor"

// An Access is what an instruction does with memory.
type Access uint8

// The kinds of access. An instruction that reads and then writes counts as a write.
const (
	UnknownAccess Access = iota
	Reads
	Writes
)

// Instruction disassembles the instruction at which a frame was interrupted, in GNU syntax. The operand that lies at
// address decides the access; give 0 if the address is not known. The text is empty if the instruction cannot be
// decoded.
func (s *Space) Instruction(frame *Frame, address Addr) (text string, access Access) {
	regs := frame.Registers()
	text, reads, writes := s.machine.disassemble(s, frame.PC, &regs, address)
	switch {
	case writes:
		return text, Writes
	case reads:
		return text, Reads
	}
	return text, UnknownAccess
}

// RegisterNames lists the general registers, by their DWARF numbers.
func (a Arch) RegisterNames() []string { return a.machine().abi().names }

// Vectors has the low 64 bits of each floating-point register.
type Vectors [32]uint64

// VectorsFromKernel decodes the kernel's floating-point register set (NT_PRFPREG). It returns nil for a short set.
func (a Arch) VectorsFromKernel(set []byte) *Vectors {
	abi := a.machine().abi()
	found := &Vectors{}
	c := cursor.At(set, abi.vectorsAt)
	for i := range abi.vectors {
		found[i] = c.U64()
		_ = c.U64()
	}
	if c.Err() != nil {
		return nil
	}
	return found
}
