package native

import "encoding/binary"

const (
	// blockSize is less than a page because fresh buffers cost more, in page faults, than the reads that fill them.
	blockSize = 1024
	// directRead is the size from which a read is not worth caching.
	directRead = 4 * blockSize
)

type block = [blockSize]byte

// A Snapshot is Memory that reads each block of its source once, and so goes
// on showing a thread as it was while held. It is not safe for concurrent use.
type Snapshot struct {
	source Memory
	// stack is the part of wholeStack that may be read. Its first stackCopied bytes are from before Seal.
	stack       []byte
	wholeStack  Range
	stackCopied int
	// blocks has the blocks that were read before Seal, and late the rest. order lists all as they were first wanted.
	blocks, late map[Addr]*block
	order        []Addr
	// holes are the blocks that could not be read before Seal. They stay unreadable, even if they are mapped later.
	holes     map[Addr]bool
	recent    *block // spares most reads the map
	recentAt  Addr
	spare     []*block
	maxBlocks int
	// used lists the blocks that were wanted since Refill, with repeats. It is nil until Refill is first called.
	used []Addr

	prefetch
	limit
	sealed, missed, confined bool
	refusals                 int
}

// NewSnapshot returns an empty snapshot of source. It starts afresh whenever it holds maxBlocks.
func NewSnapshot(source Memory, maxBlocks int) *Snapshot {
	return &Snapshot{source: source, maxBlocks: maxBlocks, blocks: map[Addr]*block{}, holes: map[Addr]bool{}}
}

// Reset forgets all that was read, and keeps the buffers for the next use.
func (s *Snapshot) Reset() {
	s.drop(s.blocks)
	s.drop(s.late)
	clear(s.holes)
	s.stack = s.stack[:0]
	s.wholeStack = Range{}
	s.stackCopied = 0
	s.order = s.order[:0]
	s.expected = s.expected[:0]
	s.limit = limit{}
	s.sealed = false
	s.missed = false
	s.confined = false
	s.refusals = 0
}

func (s *Snapshot) drop(blocks map[Addr]*block) {
	for _, b := range blocks {
		s.spare = append(s.spare, b)
	}
	clear(blocks)
	s.recent = nil
}

// Seal says that the thread runs again, so that what is read from now on is of a later moment. It lifts the Limit.
func (s *Snapshot) Seal() {
	if s.late == nil {
		s.late = map[Addr]*block{}
	}
	s.sealed = true
	s.limit = limit{}
	s.refusals = 0
}

// Missed reports whether the source was read after Seal.
func (s *Snapshot) Missed() bool { return s.missed }

// Confine calls read, and meanwhile refuses all memory that was not copied before Seal.
func (s *Snapshot) Confine(read func()) {
	stack := s.stack
	s.stack = stack[:s.stackCopied]
	s.recent = nil
	s.confined = true
	defer func() {
		s.stack = stack
		s.confined = false
	}()
	read()
}

// Refusals counts the reads that failed for Limit or Confine. Seal starts the count again.
func (s *Snapshot) Refusals() int { return s.refusals }

func (s *Snapshot) refuse(addr Addr) error {
	s.refusals++
	return UnreadableError{addr}
}

func (s *Snapshot) Read(addr Addr, p []byte) error {
	if s.overdue() {
		return s.refuse(addr)
	}
	if copied := s.inStack(addr, len(p)); copied != nil {
		copy(p, copied)
		return nil
	}
	if len(p) >= directRead {
		if s.clock == nil && !s.sealed {
			return s.source.Read(addr, p)
		}
		s.Copy(Range{addr, addr.Add(len(p))})
	}
	for len(p) > 0 {
		rest, err := s.restOfBlock(addr)
		if err != nil {
			return err
		}
		n := copy(p, rest)
		p = p[n:]
		addr = addr.Add(n)
	}
	return nil
}

func (s *Snapshot) inStack(addr Addr, size int) []byte {
	if into := uint64(addr - s.wholeStack.Start); into < uint64(len(s.stack)) && size <= len(s.stack[into:]) {
		return s.stack[into:]
	}
	return nil
}

func (s *Snapshot) pointer(addr Addr) (Addr, error) {
	if s.overdue() {
		return 0, s.refuse(addr)
	}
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
	if s.used != nil && len(s.used) < s.maxBlocks {
		s.used = append(s.used, start)
	}
	if b := s.known(start); b != nil {
		s.recent = b
		s.recentAt = start
		return b[addr-start:], nil
	}
	if s.holes[start] {
		return nil, UnreadableError{addr}
	}
	if s.confined || s.spent(allTheTime) {
		return nil, s.refuse(addr)
	}
	if s.sealed && s.wholeStack.Contains(addr) && s.finishStack() {
		return s.stack[addr-s.wholeStack.Start:], nil
	}
	b := s.newBlock()
	if s.source.Read(start, b[:]) != nil {
		s.spare = append(s.spare, b)
		if s.clock != nil {
			s.holes[start] = true
		}
		return nil, UnreadableError{addr}
	}
	s.keep(start, b)
	return b[addr-start:], nil
}

func (s *Snapshot) known(start Addr) *block {
	if b := s.blocks[start]; b != nil || s.confined {
		return b
	}
	return s.late[start]
}

func (s *Snapshot) newBlock() *block {
	if len(s.spare) == 0 {
		return new(block)
	}
	b := s.spare[len(s.spare)-1]
	s.spare = s.spare[:len(s.spare)-1]
	return b
}

func (s *Snapshot) keep(start Addr, b *block) {
	blocks := s.blocks
	if s.sealed {
		blocks = s.late
		s.missed = true
	}
	if len(blocks) >= s.maxBlocks {
		s.drop(blocks)
	}
	blocks[start] = b
	if len(s.order) < s.maxBlocks {
		s.order = append(s.order, start)
	}
}
