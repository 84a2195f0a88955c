package capture

import (
	"maps"
	"slices"

	"github.com/pystackx/pystackx/native"
)

const wordSize = 8

type word = [wordSize]byte

// A footprint is the words of memory that a thread's frames were worked out from. Checking that the words are unchanged
// takes one system call and no decoding, a fourteenth of the cost of a glimpse. Without footprints a core could take
// only some thousands of samples a second. As [native.Memory], a footprint has its words as they were last copied.
type footprint struct {
	pieces []native.Piece
	// fixed points to the words of the pieces that must not change, and wanted has the value of each.
	fixed  []*word
	wanted []word
}

// A wordLog is memory that notes which words are read.
type wordLog struct {
	source native.Memory
	// mayChange has a key for every word that was read. Its value is what changing was at the word's last read.
	mayChange map[native.Addr]bool
	changing  bool
}

func (l *wordLog) Read(addr native.Addr, p []byte) error {
	for at := addr &^ (wordSize - 1); at < addr.Add(len(p)); at += wordSize {
		l.mayChange[at] = l.changing
	}
	return l.source.Read(addr, p)
}

// footprintOf runs two readings on a copy of memory, and returns the words that they use. Only the words that changing
// reads may change without breaking the footprint.
func footprintOf(copied native.Memory, fixed, changing func(native.Memory)) (f footprint) {
	// Joining words this near adds no page that has not been read already.
	const largestGap = 2048
	log := &wordLog{source: copied, mayChange: map[native.Addr]bool{}}
	fixed(log)
	log.changing = true
	changing(log)
	for words := slices.Sorted(maps.Keys(log.mayChange)); len(words) > 0; {
		count := 1
		for count < len(words) && words[count]-words[count-1] <= largestGap {
			count++
		}
		piece := native.Piece{Addr: words[0], Data: make([]byte, words[count-1]-words[0]+wordSize)}
		for _, at := range words[:count] {
			place := (*word)(piece.Data[at-piece.Addr:])
			if copied.Read(at, place[:]) != nil {
				return footprint{}
			}
			if !log.mayChange[at] {
				f.fixed = append(f.fixed, place)
				f.wanted = append(f.wanted, *place)
			}
		}
		f.pieces = append(f.pieces, piece)
		words = words[count:]
	}
	return f
}

// holds copies the words again, and reports whether the fixed words are unchanged. gather returns how many pieces it
// has filled.
func (f *footprint) holds(gather func([]native.Piece) int) bool {
	if len(f.pieces) == 0 || gather(f.pieces) < len(f.pieces) {
		return false
	}
	for i, place := range f.fixed {
		if *place != f.wanted[i] {
			return false
		}
	}
	return true
}

func (f *footprint) Read(addr native.Addr, p []byte) error {
	for _, piece := range f.pieces {
		if into := uint64(addr - piece.Addr); into < uint64(len(piece.Data)) && copy(p, piece.Data[into:]) == len(p) {
			return nil
		}
	}
	return native.UnreadableError{Addr: addr}
}
