// Package symbols names addresses from ELF symbol tables, and finds the
// separate files that hold more symbols. It opens files only through a function that it is given. Begin reading at
// [Covering].
package symbols

import (
	"bytes"
	"debug/elf"
	"slices"

	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// A Match is the symbol that covers an address. Name is empty if none does.
type Match struct {
	Name       string
	Start, End uint64
}

// Covering names the sorted addresses in one pass over each table. Only a
// symbol's own extent counts, so a stripped function never takes its
// neighbour's name. A symbol with no size counts if startsAt says that the
// function around an address begins there.
func Covering(tables []elfmap.Table, addrs []uint64, startsAt func(addr, start uint64) bool) []Match {
	matches := make([]Match, len(addrs))
	if len(addrs) == 0 {
		return matches
	}
	ranks := make([]int, len(addrs))
	near := newNeighbourhood(addrs)
	for _, table := range tables {
		for n := range table.Len() {
			if !near.touches(table.Extent(n)) {
				continue
			}
			s := table.At(n)
			if !isCode(s) {
				continue
			}
			i, _ := slices.BinarySearch(addrs, s.Value)
			for ; i < len(addrs) && covers(s, addrs[i], startsAt); i++ {
				name, _, _ := bytes.Cut(table.Name(s), []byte("@"))
				if r := rank(s, name); r > ranks[i] {
					ranks[i] = r
					matches[i] = Match{string(name), s.Value, s.Value + s.Size}
				}
			}
		}
	}
	return matches
}

// A neighbourhood has a bit for each block of code in or just before which a wanted address lies,
// modulo its length. It rules out nearly all symbols, five times as fast as a binary search for each symbol.
type neighbourhood [512]uint64

const longestUnsized, blockSize = 1024, 1024

func newNeighbourhood(addrs []uint64) *neighbourhood {
	n := &neighbourhood{}
	for _, addr := range addrs {
		for _, block := range []uint64{addr / blockSize, addr/blockSize - 1} {
			n[block/64%uint64(len(n))] |= 1 << (block % 64)
		}
	}
	return n
}

func (n *neighbourhood) touches(start, size uint64) bool {
	block := start / blockSize
	return size > blockSize || n[block/64%uint64(len(n))]>>(block%64)&1 == 1
}

func isCode(s elfmap.Symbol) bool {
	kind := s.Type()
	return s.Defined() && (kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC || kind == elf.STT_NOTYPE)
}

func covers(s elfmap.Symbol, addr uint64, startsAt func(addr, start uint64) bool) bool {
	if s.Size > 0 {
		return addr-s.Value < s.Size
	}
	return addr == s.Value || addr-s.Value < longestUnsized && startsAt(addr, s.Value)
}

// rank prefers, among aliases, the name that a programmer would have written:
// read rather than __read or __GI___libc_read.
func rank(s elfmap.Symbol, name []byte) int {
	if len(name) == 0 || name[0] == '$' || name[0] == '.' {
		return 0 // assembler labels
	}
	score := 1<<16 - min(len(name), 1<<15)
	score += (4 - min(len(name)-len(bytes.TrimLeft(name, "_")), 4)) << 17
	if s.Bind() != elf.STB_LOCAL {
		score += 1 << 21
	}
	if s.Size > 0 {
		score += 1 << 22
	}
	return score
}
