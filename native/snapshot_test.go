package native

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"
)

// tickingMemory has its moment in every byte, and a clock that each read moves on by a millisecond.
type tickingMemory struct {
	moment byte
	reads  int
	hole   Range
}

func (m *tickingMemory) Read(addr Addr, p []byte) error {
	m.reads++
	if addr < m.hole.End && addr.Add(len(p)) > m.hole.Start {
		return UnreadableError{addr}
	}
	copy(p, bytes.Repeat([]byte{m.moment}, len(p)))
	return nil
}

func (m *tickingMemory) now() time.Time { return time.UnixMilli(int64(m.reads)) }

func TestSnapshotKeepsToItsLimitAndItsMoment(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	source := &tickingMemory{hole: Range{1 << 20, 1<<20 + pageSize}}
	s := NewSnapshot(source, 1<<16)
	for range 200 {
		wanted := make([]Piece, random.IntN(12))
		for i := range wanted {
			wanted[i] = Piece{Addr(random.IntN(4 << 20)), make([]byte, 1+random.IntN(1<<random.IntN(18)))}
		}
		s.Again()
		source.moment = 1
		source.reads = 0
		s.Limit(10*time.Millisecond, source.now)
		s.CopyStack(Range{2 << 20, Addr(2<<20 + random.IntN(2<<20))})
		copied := make([]bool, len(wanted))
		for i, piece := range wanted {
			copied[i] = s.Read(piece.Addr, piece.Data) == nil
		}
		if source.reads > 10 {
			t.Fatalf("%d reads in 10 ms", source.reads)
		}
		source.moment = 2
		s.Seal()
		for i, piece := range wanted {
			if s.Read(piece.Addr, piece.Data) == nil && bytes.IndexByte(piece.Data, 2) >= 0 && !s.Missed() {
				t.Fatalf("%v was read late, and not missed", piece.Addr)
			}
			s.Confine(func() {
				if err := s.Read(piece.Addr, piece.Data); err == nil && bytes.IndexByte(piece.Data, 2) >= 0 || err != nil && copied[i] {
					t.Fatalf("confined, %v gives %v; copied: %v", piece.Addr, err, copied[i])
				}
			})
		}
	}
}

func TestSnapshotCopiesAheadWhatItMissed(t *testing.T) {
	source := &tickingMemory{moment: 1}
	s := NewSnapshot(source, 16)
	got := make([]byte, 1)
	s.Seal()
	for _, addr := range []Addr{1 << 16, 2 << 16, 3 << 16} {
		_ = s.Read(addr, got)
	}
	s.Again()
	source.moment = 2
	source.hole = Range{2 << 16, 2<<16 + pageSize}
	s.CopyStack(Range{})
	source.moment = 3
	s.Seal()
	if err := s.Read(3<<16, got); err != nil || got[0] != 2 || s.Missed() {
		t.Errorf("beyond a block that has been unmapped: %v, %v, missed: %v", got, err, s.Missed())
	}
}

func TestSnapshotLimitsReadsOfWhatItHas(t *testing.T) {
	source := &tickingMemory{}
	s := NewSnapshot(source, 16)
	s.Limit(10*time.Millisecond, source.now)
	s.CopyStack(Range{0, pageSize})
	source.reads = 10
	for range readsPerLook {
		_, _ = ReadPointer(s, 0)
	}
	if s.Refusals() == 0 {
		t.Error("a walk through copied memory would go on past the limit")
	}
}
