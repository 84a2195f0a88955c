// Package cfi looks up DWARF call frame information, one FDE at a time. It reads only the image that it is given.
// Begin reading at [Table.Find], and then [FDE.Row].
package cfi

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/pystackx/pystackx/native/internal/cursor"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// ErrNoFDE means that the table is sound but says nothing about an address.
var ErrNoFDE = errors.New("no call frame information")

// A Table finds the FDEs of one section. It is safe for concurrent use.
type Table struct {
	section
	// sorted is the linker's search table: pairs of 32-bit offsets from sortedBase.
	sorted     []byte
	sortedBase uint64
	// Without the linker's table, the section is walked once to make an index.
	indexOnce sync.Once
	index     []indexEntry
}

type indexEntry struct{ start, offset uint64 }

// EHFrame returns the table of f's .eh_frame, which is empty if there is none.
func EHFrame(f *elfmap.File) *Table {
	t := &Table{}
	if s, found := f.Section(".eh_frame"); found {
		t.data = f.Contents(s)
		t.addr = s.Addr
	}
	header, found := f.Segment(elf.PT_GNU_EH_FRAME)
	if !found {
		return t
	}
	c := cursor.At(f.From(header.Vaddr), 0)
	version := c.U8()
	addrEncoding := c.U8()
	countEncoding := c.U8()
	tableEncoding := c.U8()
	addr := readPointer(&c, addrEncoding, header.Vaddr)
	if version != 1 || c.Err() != nil {
		return t
	}
	if t.data == nil || t.addr != addr {
		t.data = f.From(addr)
		t.addr = addr
	}
	if countEncoding != encodeOmitted && tableEncoding == encodeFromData|encodeS32 {
		count := min(readPointer(&c, countEncoding, 0), 1<<32)
		t.sorted = c.Bytes(count * 8)
		t.sortedBase = header.Vaddr
	}
	return t
}

// DebugFrame returns the table of a .debug_frame section.
func DebugFrame(data []byte) *Table {
	return &Table{section: section{data: data, debug: true}}
}

// Find returns the FDE that covers pc.
func (t *Table) Find(pc uint64) (FDE, error) {
	offset, found := t.search(pc)
	if !found {
		return FDE{}, ErrNoFDE
	}
	f, err := t.fde(offset)
	if err != nil {
		return FDE{}, fmt.Errorf("damaged call frame information: %w", err)
	}
	if pc < f.Start || pc >= f.End {
		return FDE{}, ErrNoFDE
	}
	return f, nil
}

// EndBefore returns where the last FDE that starts at or below pc ends, or 0.
func (t *Table) EndBefore(pc uint64) uint64 {
	offset, found := t.search(pc)
	if !found {
		return 0
	}
	f, _ := t.fde(offset)
	return f.End
}

func (t *Table) search(pc uint64) (offset uint64, found bool) {
	if len(t.sorted) > 0 {
		word := func(i int) uint64 {
			return t.sortedBase + uint64(int32(binary.LittleEndian.Uint32(t.sorted[4*i:])))
		}
		after := sort.Search(len(t.sorted)/8, func(i int) bool { return word(2*i) > pc })
		if after == 0 {
			return 0, false
		}
		return word(2*after-1) - t.addr, true
	}
	t.indexOnce.Do(t.buildIndex)
	after := sort.Search(len(t.index), func(i int) bool { return t.index[i].start > pc })
	if after == 0 {
		return 0, false
	}
	return t.index[after-1].offset, true
}

func (t *Table) buildIndex() {
	for offset := uint64(0); offset < uint64(len(t.data)); {
		body, _, isFDE, next := t.entry(offset)
		if body.Err() != nil {
			break
		}
		// The linker leaves the FDEs of discarded functions at address 0.
		if isFDE {
			if f, err := t.fde(offset); err == nil && f.Start != 0 && f.End > f.Start {
				t.index = append(t.index, indexEntry{f.Start, offset})
			}
		}
		offset = next
	}
	slices.SortFunc(t.index, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
}
