package native

import (
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	// blockSize is less than a page because fresh buffers cost more, in page faults, than the reads that fill them.
	blockSize = 1024
	// directRead is the size from which a read is not worth caching.
	directRead = 4 * blockSize
)

// A Snapshot is Memory that reads each block of its source once, and so goes
// on showing a thread as it was while held. It is not safe for concurrent use.
type Snapshot struct {
	source   Memory
	stack    []byte
	stackAt  Addr
	blocks   map[Addr]*[blockSize]byte
	recent   *[blockSize]byte // spares most reads the map
	recentAt Addr
	spare    []*[blockSize]byte
	// expected are to be read along with the stack, which is the first of them.
	expected  []Piece
	gatherer  gatherer
	maxBlocks int
	sealed    bool
	missed    bool
}

// NewSnapshot returns an empty snapshot of source. It starts afresh whenever it holds maxBlocks.
func NewSnapshot(source Memory, maxBlocks int) *Snapshot {
	return &Snapshot{source: source, maxBlocks: maxBlocks, blocks: map[Addr]*[blockSize]byte{}}
}

// Reset forgets all that was read, and keeps the buffers for the next use.
func (s *Snapshot) Reset() {
	s.dropBlocks()
	s.stack, s.expected, s.sealed, s.missed = s.stack[:0], s.expected[:0], false, false
}

// Again is Reset for a reading that is likely to want the same blocks as the last. CopyStack then reads those too.
func (s *Snapshot) Again() {
	const mostExpected = 256
	if space, is := s.source.(*Space); is {
		s.gatherer, _ = space.target.(gatherer)
	}
	if s.gatherer == nil || len(s.blocks) > mostExpected {
		s.Reset()
		return
	}
	expected := s.expected[:0]
	expected = append(expected, Piece{})
	for addr, block := range s.blocks {
		expected = append(expected, Piece{addr, block[:]})
	}
	slices.SortFunc(expected, func(a, b Piece) int { return cmp.Compare(a.Addr, b.Addr) })
	clear(s.blocks)
	s.Reset()
	s.expected = expected
}

func (s *Snapshot) dropBlocks() {
	for _, block := range s.blocks {
		s.spare = append(s.spare, block)
	}
	clear(s.blocks)
	s.recent = nil
}

// CopyStack copies a range in one read. If that fails, its blocks are read singly when wanted.
func (s *Snapshot) CopyStack(r Range) {
	if uint64(cap(s.stack)) < r.Size() {
		s.stack = make([]byte, r.Size())
	}
	s.stack, s.stackAt = s.stack[:r.Size()], r.Start
	if s.gather() == 0 && s.source.Read(r.Start, s.stack) != nil {
		s.stack = s.stack[:0]
	}
}

func (s *Snapshot) gather() (filled int) {
	if len(s.expected) == 0 {
		return 0
	}
	s.expected[0] = Piece{s.stackAt, s.stack}
	filled = s.gatherer.Gather(s.expected)
	for _, piece := range s.expected[1:max(filled, 1)] {
		s.blocks[piece.Addr] = (*[blockSize]byte)(piece.Data)
	}
	s.expected = s.expected[:0]
	return filled
}

// Seal says that the thread runs again, so that what is read from now on is of a later moment.
func (s *Snapshot) Seal() { s.sealed = true }

// Missed reports whether the source was read after Seal.
func (s *Snapshot) Missed() bool { return s.missed }

func (s *Snapshot) Read(addr Addr, p []byte) error {
	if copied := s.inStack(addr, len(p)); copied != nil {
		copy(p, copied)
		return nil
	}
	if len(p) >= directRead {
		s.missed = s.missed || s.sealed
		return s.source.Read(addr, p)
	}
	for len(p) > 0 {
		rest, err := s.restOfBlock(addr)
		if err != nil {
			return err
		}
		n := copy(p, rest)
		p, addr = p[n:], addr.Add(n)
	}
	return nil
}

func (s *Snapshot) inStack(addr Addr, size int) []byte {
	if into := uint64(addr - s.stackAt); into < uint64(len(s.stack)) && size <= len(s.stack[into:]) {
		return s.stack[into:]
	}
	return nil
}

func (s *Snapshot) pointer(addr Addr) (Addr, error) {
	word := s.inStack(addr, wordSize)
	if word == nil {
		var err error
		if word, err = s.restOfBlock(addr); err != nil {
			return 0, err
		}
		if len(word) < wordSize {
			word = make([]byte, wordSize)
			if err := s.Read(addr, word); err != nil {
				return 0, err
			}
		}
	}
	return Addr(binary.LittleEndian.Uint64(word)), nil
}

func (s *Snapshot) restOfBlock(addr Addr) ([]byte, error) {
	start := addr &^ (blockSize - 1)
	if s.recent != nil && s.recentAt == start {
		return s.recent[addr-start:], nil
	}
	if block := s.blocks[start]; block != nil {
		s.recent, s.recentAt = block, start
		return block[addr-start:], nil
	}
	if len(s.blocks) >= s.maxBlocks {
		s.dropBlocks()
	}
	if len(s.spare) == 0 {
		s.spare = append(s.spare, new([blockSize]byte))
	}
	block := s.spare[len(s.spare)-1]
	if s.source.Read(start, block[:]) != nil {
		return nil, UnreadableError{addr}
	}
	s.missed = s.missed || s.sealed
	s.spare, s.blocks[start] = s.spare[:len(s.spare)-1], block
	return block[addr-start:], nil
}
