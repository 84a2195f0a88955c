package native

import (
	"encoding/binary"
	"strconv"
)

// An Addr is an address in the target.
type Addr uint64

func (a Addr) String() string { return "0x" + strconv.FormatUint(uint64(a), 16) }

// Add returns the address at an offset, which may be negative.
func (a Addr) Add(offset int) Addr { return a + Addr(offset) }

// A Range is the addresses from Start up to but not including End.
type Range struct{ Start, End Addr }

// Contains reports whether addr is in the range.
func (r Range) Contains(addr Addr) bool { return r.Start <= addr && addr < r.End }

// Size returns the number of bytes in the range.
func (r Range) Size() uint64 { return uint64(r.End - r.Start) }

func (r Range) isZero() bool { return r == Range{} }

// Ranges is a few ranges, in any order.
type Ranges []Range

// Contains reports whether addr is in any of the ranges.
func (ranges Ranges) Contains(addr Addr) bool {
	for _, r := range ranges {
		if r.Contains(addr) {
			return true
		}
	}
	return false
}

// Memory is a target's address space.
type Memory interface {
	// Read fills all of p or fails.
	Read(addr Addr, p []byte) error
}

// A Piece is a place to read from, and the room for what is there.
type Piece struct {
	Addr Addr
	Data []byte
}

// A gatherer is a target that reads many pieces for little more than the cost of one.
type gatherer interface {
	// Gather returns how many of the first pieces it has filled.
	Gather(pieces []Piece) int
}

// An UnreadableError is a read of memory that is not there.
type UnreadableError struct{ Addr Addr }

func (e UnreadableError) Error() string { return "no memory can be read at " + e.Addr.String() }

const (
	wordSize = 8
	pageSize = 4096
)

// ReadPointer reads one pointer.
func ReadPointer(mem Memory, addr Addr) (Addr, error) {
	if snapshot, ok := mem.(*Snapshot); ok {
		return snapshot.pointer(addr) // saves an allocation on the hottest path
	}
	var word [wordSize]byte
	err := mem.Read(addr, word[:])
	return Addr(binary.LittleEndian.Uint64(word[:])), err
}

// readUpTo returns size bytes at addr. If those cannot all be read, it returns the bytes up to the end of addr's page,
// or nil.
func readUpTo(mem Memory, addr Addr, size int) []byte {
	p := make([]byte, size)
	if mem.Read(addr, p) == nil {
		return p
	}
	if inPage := int(pageSize - addr%pageSize); inPage < size && mem.Read(addr, p[:inPage]) == nil {
		return p[:inPage]
	}
	return nil
}
