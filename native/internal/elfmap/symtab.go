package elfmap

import (
	"debug/elf"
	"encoding/binary"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

const (
	symbolSize    = 24
	maxSymbolName = 16 << 10
)

// A Table is a symbol table with its strings.
type Table struct{ entries, names []byte }

// A Symbol is one entry of a Table.
type Symbol struct {
	Value, Size uint64
	name        uint32
	section     uint16
	info        uint8
}

func (s Symbol) Type() elf.SymType { return elf.ST_TYPE(s.info) }
func (s Symbol) Bind() elf.SymBind { return elf.ST_BIND(s.info) }
func (s Symbol) Defined() bool     { return s.section != uint16(elf.SHN_UNDEF) }

func (t Table) Len() int { return len(t.entries) / symbolSize }

// At returns entry i, which must be below Len.
func (t Table) At(i int) Symbol {
	b := t.entries[i*symbolSize:][:symbolSize]
	return Symbol{
		name: binary.LittleEndian.Uint32(b), info: b[4], section: binary.LittleEndian.Uint16(b[6:]),
		Value: binary.LittleEndian.Uint64(b[8:]), Size: binary.LittleEndian.Uint64(b[16:]),
	}
}

// Touch faults in the pages of a table of ordinary size.
//
//go:noinline
func (t Table) Touch() (sum byte) {
	const faultAround, largest = 64 << 10, 4 << 20
	for _, data := range [][]byte{t.entries, t.names} {
		for at := 0; at < min(len(data), largest); at += faultAround {
			sum += data[at]
		}
	}
	return sum
}

// Extent is the cheapest look at entry i.
func (t Table) Extent(i int) (value, size uint64) {
	b := t.entries[i*symbolSize:][:symbolSize]
	return binary.LittleEndian.Uint64(b[8:]), binary.LittleEndian.Uint64(b[16:])
}

// Name returns the name of s, or nil if it is damaged.
func (t Table) Name(s Symbol) []byte {
	c := cursor.At(t.names[:min(len(t.names), int(s.name)+maxSymbolName)], uint64(s.name))
	return c.CString()
}

// Find returns the defined symbol with a name.
func (t Table) Find(name string) (Symbol, bool) {
	for i := range t.Len() {
		if hasString(t.names, binary.LittleEndian.Uint32(t.entries[i*symbolSize:]), name) {
			if s := t.At(i); s.Defined() {
				return s, true
			}
		}
	}
	return Symbol{}, false
}

// Symtab returns the full symbol table, which is empty in a stripped file.
func (f *File) Symtab() Table { return f.sectionTable(".symtab") }

func (f *File) sectionTable(name string) Table {
	s, _ := f.Section(name)
	return Table{f.Contents(s), f.Contents(f.sectionAt(uint64(s.link)))}
}

// Dynsym returns the exported symbols, also of a file with no section table.
func (f *File) Dynsym() Table {
	if t := f.sectionTable(".dynsym"); t.Len() > 0 {
		return t
	}
	entries := f.dynamicData(elf.DT_SYMTAB)
	count := min(f.dynamicSymbolCount(), len(entries)/symbolSize)
	return Table{entries[:count*symbolSize], f.dynamicData(elf.DT_STRTAB)}
}

// dynamicSymbolCount asks the hash table, the only record of the count that is loaded.
func (f *File) dynamicSymbolCount() int {
	if hash := f.dynamicData(elf.DT_HASH); len(hash) >= 8 {
		return int(binary.LittleEndian.Uint32(hash[4:]))
	}
	c := cursor.At(f.dynamicData(elf.DT_GNU_HASH), 0)
	buckets := c.U32()
	firstHashed := c.U32()
	bloomWords := c.U32()
	_ = c.U32()
	c.Bytes(uint64(bloomWords) * 8)
	var last uint32
	for starts := c.Sub(uint64(buckets) * 4); starts.More(); {
		last = max(last, starts.U32())
	}
	if last < firstHashed {
		return int(firstHashed)
	}
	c.Bytes(uint64(last-firstHashed) * 4)
	for c.More() && c.U32()&1 == 0 {
		last++
	}
	return int(last) + 1
}

func (f *File) dynamicData(tag elf.DynTag) []byte {
	dynamic, _ := f.Segment(elf.PT_DYNAMIC)
	for c := cursor.At(f.Slice(dynamic.Off, dynamic.Filesz), 0); c.More(); {
		found := elf.DynTag(c.U64())
		addr := c.U64()
		if found == elf.DT_NULL {
			break
		}
		if found == tag {
			if addr >= f.Bias {
				addr -= f.Bias
			}
			return f.From(addr)
		}
	}
	return nil
}

// AddressOf returns where a symbol is. In a relocatable object, its value counts from its section.
func (f *File) AddressOf(s Symbol) uint64 {
	if f.Type == elf.ET_REL {
		return f.sectionAt(uint64(s.section)).Addr + s.Value
	}
	return s.Value
}
