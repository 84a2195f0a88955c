package native

import "encoding/binary"

// directRead is the size from which a read is not worth caching.
const directRead = 4 * pageSize

// A Snapshot is Memory that reads each page of its source once, and so goes
// on showing a thread as it was while held. It is not safe for concurrent use.
type Snapshot struct {
	source   Memory
	stack    []byte
	stackAt  Addr
	pages    map[Addr]*[pageSize]byte
	spare    []*[pageSize]byte
	maxPages int
	sealed   bool
	missed   bool
}

// NewSnapshot returns an empty snapshot of source. It starts afresh whenever it holds maxPages.
func NewSnapshot(source Memory, maxPages int) *Snapshot {
	return &Snapshot{source: source, maxPages: maxPages, pages: map[Addr]*[pageSize]byte{}}
}

// Reset forgets all that was read, and keeps the buffers for the next use.
func (s *Snapshot) Reset() {
	s.dropPages()
	s.stack, s.sealed, s.missed = s.stack[:0], false, false
}

func (s *Snapshot) dropPages() {
	for _, page := range s.pages {
		s.spare = append(s.spare, page)
	}
	clear(s.pages)
}

// CopyStack copies a range in one read. If that fails, its pages are read singly when wanted.
func (s *Snapshot) CopyStack(r Range) {
	if uint64(cap(s.stack)) < r.Size() {
		s.stack = make([]byte, r.Size())
	}
	s.stack, s.stackAt = s.stack[:r.Size()], r.Start
	if s.source.Read(r.Start, s.stack) != nil {
		s.stack = s.stack[:0]
	}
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
		rest, err := s.restOfPage(addr)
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
		if word, err = s.restOfPage(addr); err != nil {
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

func (s *Snapshot) restOfPage(addr Addr) ([]byte, error) {
	start := addr &^ (pageSize - 1)
	if page := s.pages[start]; page != nil {
		return page[addr-start:], nil
	}
	if len(s.pages) >= s.maxPages {
		s.dropPages()
	}
	if len(s.spare) == 0 {
		s.spare = append(s.spare, new([pageSize]byte))
	}
	page := s.spare[len(s.spare)-1]
	if s.source.Read(start, page[:]) != nil {
		return nil, UnreadableError{addr}
	}
	s.missed = s.missed || s.sealed
	s.spare, s.pages[start] = s.spare[:len(s.spare)-1], page
	return page[addr-start:], nil
}
