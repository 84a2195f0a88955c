package native

import (
	"cmp"
	"slices"
	"time"
)

const (
	// copyStep is the most that is copied between two looks at the clock.
	copyStep = 256 * blockSize
	// largestNewStack bounds the buffer that is allocated under a limit, since clearing a buffer cannot be interrupted.
	largestNewStack = 4 << 20
	// readsPerLook is how many reads of what is already copied share one look at the clock.
	readsPerLook = 256
)

// How much of a limit may have passed, in percent, for each kind of copying. The
// rest is kept for following the pointers that have changed since the last reading.
const (
	stackTime    = 50
	prefetchTime = 80
	allTheTime   = 100
)

// A limit is the time that a snapshot has. The zero value sets no limit.
type limit struct {
	clock   func() time.Time
	started time.Time
	budget  time.Duration
	reads   int
	expired bool
}

// Limit has every read fail once budget has passed, until Seal or Reset.
func (s *Snapshot) Limit(budget time.Duration, clock func() time.Time) {
	s.limit = limit{clock: clock, started: clock(), budget: budget}
}

// spent reports whether a share of the budget has passed.
func (l *limit) spent(percent time.Duration) bool {
	if l.clock == nil || l.expired {
		return l.expired
	}
	passed := l.clock().Sub(l.started)
	l.expired = passed >= l.budget
	return passed >= l.budget*percent/allTheTime
}

func (l *limit) overdue() bool {
	l.reads++
	isTimeToLook := l.reads%readsPerLook == 0
	return l.expired || isTimeToLook && l.spent(allTheTime)
}

// prefetch is what a snapshot needs to copy many blocks at once.
type prefetch struct {
	expected []Addr
	pieces   []Piece
	scratch  []byte
}

// Again is Reset for a reading that is likely to want the same blocks as the last reading. CopyStack then copies those
// blocks too.
func (s *Snapshot) Again() {
	wanted := s.order
	s.Reset()
	s.expected = append(s.expected, wanted...)
}

// Refill is Reset, followed by a copy of some blocks in as few system calls as can be.
func (s *Snapshot) Refill(blocks []Addr) {
	s.Reset()
	s.used = slices.Grow(s.used[:0], 1)
	for s.expected = blocks; len(s.expected) > 0; {
		s.gather()
	}
	s.expected = nil
}

// Used appends the blocks that have been read from since Refill.
func (s *Snapshot) Used(blocks []Addr) []Addr {
	slices.Sort(s.used)
	s.used = slices.Compact(s.used)
	return append(blocks, s.used...)
}

// CopyStack copies a range, from its start, for as long as the limit allows. What is left is read when wanted.
func (s *Snapshot) CopyStack(r Range) {
	size := r.Size()
	if s.clock != nil {
		size = min(size, max(uint64(cap(s.stack)), largestNewStack))
	}
	if uint64(cap(s.stack)) < size {
		s.stack = make([]byte, size)
	}
	s.wholeStack = r
	s.stack = s.stack[:size]
	// The usual stack and its blocks take one system call.
	done := 0
	fitsOneCall := size > 0 && size <= copyStep
	if fitsOneCall && len(s.expected) > 0 && s.gather(Piece{r.Start, s.stack}) {
		done = len(s.stack)
	}
	for done < len(s.stack) && !s.spent(stackTime) {
		part := s.stack[done:min(done+copyStep, len(s.stack))]
		if s.source.Read(r.Start.Add(done), part) != nil {
			s.wholeStack.End = r.Start.Add(done)
			break
		}
		done += len(part)
	}
	s.stack = s.stack[:done]
	s.stackCopied = done
	for len(s.expected) > 0 && !s.spent(prefetchTime) {
		s.gather()
	}
	s.expected = s.expected[:0]
}

// finishStack reads, after Seal, the part of the stack that there was no time for.
func (s *Snapshot) finishStack() bool {
	done := len(s.stack)
	size := int(s.wholeStack.Size())
	if done == size {
		return false
	}
	// The next reading may find the stack deeper.
	s.stack = slices.Grow(s.stack, size-done+size/8)
	if s.source.Read(s.wholeStack.Start.Add(done), s.stack[done:size]) != nil {
		s.wholeStack.End = s.wholeStack.Start.Add(done)
		return false
	}
	s.stack = s.stack[:size]
	s.missed = true
	return true
}

// gather reads some other pieces and the next batch of the expected blocks. It reports whether the other pieces were
// all filled.
func (s *Snapshot) gather(others ...Piece) bool {
	batch := s.expected[:min(len(s.expected), copyStep/blockSize)]
	s.pieces = append(s.pieces[:0], others...)
	for _, start := range batch {
		s.pieces = append(s.pieces, Piece{start, s.newBlock()[:]})
	}
	s.expected = s.expected[len(batch):]
	blocks := s.pieces[len(others):]
	slices.SortFunc(blocks, func(a, b Piece) int { return cmp.Compare(a.Addr, b.Addr) }) // adjoining blocks cost as one
	othersFilled := true
	for next := 0; next < len(s.pieces); next++ {
		end := next + s.fill(s.pieces[next:])
		for _, piece := range s.pieces[max(next, len(others)):max(end, len(others))] {
			s.keep(piece.Addr, (*block)(piece.Data))
		}
		// The piece at end has been unmapped since.
		othersFilled = othersFilled && end >= len(others)
		next = end
		if next < len(s.pieces) && s.spent(prefetchTime) {
			break
		}
	}
	return othersFilled
}

// Gather returns how many of the first pieces it has read in one system call. It returns 0 if the target has no such call.
func (s *Space) Gather(pieces []Piece) (filled int) {
	if target, can := s.target.(gatherer); can {
		return target.Gather(pieces)
	}
	return 0
}

// fill returns how many of the first pieces it has read.
func (s *Snapshot) fill(pieces []Piece) (filled int) {
	if space, is := s.source.(*Space); is {
		filled = space.Gather(pieces)
	}
	if filled > 0 {
		return filled
	}
	for filled < len(pieces) && !s.spent(prefetchTime) && s.source.Read(pieces[filled].Addr, pieces[filled].Data) == nil {
		filled++
	}
	return filled
}

// Copy takes in a range with few reads, as far as it can be read and the limit allows.
func (s *Snapshot) Copy(r Range) {
	const step = copyStep / 4
	for at := r.Start &^ (blockSize - 1); at < r.End && !s.confined; {
		if s.known(at) != nil {
			at += blockSize
			continue
		}
		if s.scratch == nil {
			s.scratch = make([]byte, step)
		}
		part := s.scratch[:min((r.End-at+blockSize-1)&^(blockSize-1), step)]
		if len(part) == 0 || s.spent(allTheTime) || s.source.Read(at, part) != nil {
			return
		}
		for data := range slices.Chunk(part, blockSize) {
			if s.known(at) == nil {
				b := s.newBlock()
				copy(b[:], data)
				s.keep(at, b)
			}
			at += blockSize
		}
	}
}
