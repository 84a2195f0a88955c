// Package elfmap reads 64-bit little-endian ELF files in place. Unlike
// debug/elf it copies nothing, so opening costs the same for any size of file. It reads only the files that it is
// given. Begin reading at [File] and [Parse].
//
// A mapped file faults if it is truncated meanwhile. Goroutines that use this
// package run under debug.SetPanicOnFault and recover.
package elfmap

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

// Reasons why data is not a file that this package reads.
var (
	ErrNotELF    = errors.New("not an ELF file")
	Err32Bit     = errors.New("a 32-bit ELF file")
	errBigEndian = errors.New("a big-endian ELF file")
)

const (
	headerSize  = 64
	segmentSize = 56
	sectionSize = 64
	// manySegments in e_phnum means that the count is in section 0 (PN_XNUM).
	manySegments = 0xffff
)

// A File is an ELF image. Its addresses are the file's own, without load bias.
type File struct {
	// Data is whole only for a local file. Use Slice.
	Data     []byte
	Type     elf.Type
	Machine  elf.Machine
	Entry    uint64
	Segments []elf.ProgHeader
	// Bias is set for an image copied from a process, where the loader may have
	// added it to the addresses in the dynamic section.
	Bias uint64

	sections     []byte
	sectionNames []byte
	mapped       bool
	loader       *loader // nil if all of Data is there
}

// Map maps f, which the caller may close afterwards.
func Map(f *os.File) (*File, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &stat); err != nil {
		return nil, err
	}
	if stat.Size < headerSize {
		return nil, ErrNotELF
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(stat.Size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("mmap: %w", err)
	}
	file, err := Parse(data)
	if err != nil {
		_ = unix.Munmap(data)
		return nil, err
	}
	file.mapped = true
	return file, nil
}

// Close releases the mapping. Slices taken from the file become invalid.
func (f *File) Close() {
	if f != nil && f.mapped {
		if f.loader != nil {
			_ = f.loader.source.Close()
		}
		_ = unix.Munmap(f.Data)
		*f = File{}
	}
}

// Borrow returns a file with the same data, whose Close leaves that mapped.
func (f *File) Borrow() *File {
	borrowed := *f
	borrowed.mapped = false
	return &borrowed
}

// Parse reads the headers of an image. A damaged section table is treated as
// absent, as the loader treats it.
func Parse(data []byte) (*File, error) { return parse(data, nil) }

func parse(data []byte, loader *loader) (*File, error) {
	switch {
	case len(data) < headerSize || !bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return nil, ErrNotELF
	case elf.Class(data[elf.EI_CLASS]) != elf.ELFCLASS64:
		return nil, Err32Bit
	case elf.Data(data[elf.EI_DATA]) != elf.ELFDATA2LSB:
		return nil, errBigEndian
	}
	c := cursor.At(data, elf.EI_NIDENT)
	f := &File{Data: data, loader: loader, Type: elf.Type(c.U16()), Machine: elf.Machine(c.U16())}
	c.U32() // e_version
	f.Entry = c.U64()
	segmentsAt := c.U64()
	sectionsAt := c.U64()
	c.Bytes(8) // e_flags, e_ehsize, e_phentsize
	segmentCount := uint64(c.U16())
	c.U16() // e_shentsize
	f.findSections(sectionsAt, uint64(c.U16()), uint64(c.U16()))
	if segmentCount == manySegments && len(f.sections) > 0 {
		segmentCount = uint64(f.sectionAt(0).info)
	}
	table := f.Slice(segmentsAt, segmentCount*segmentSize)
	if table == nil && segmentCount > 0 {
		return nil, errors.New("ELF program headers lie outside the file")
	}
	f.Segments = ParseSegments(table)
	return f, nil
}

// ParseSegments decodes a table of program headers.
func ParseSegments(table []byte) []elf.ProgHeader {
	segments := make([]elf.ProgHeader, len(table)/segmentSize)
	c := cursor.At(table, 0)
	for i := range segments {
		segments[i] = elf.ProgHeader{
			Type: elf.ProgType(c.U32()), Flags: elf.ProgFlag(c.U32()), Off: c.U64(),
			Vaddr: c.U64(), Paddr: c.U64(), Filesz: c.U64(), Memsz: c.U64(), Align: c.U64(),
		}
	}
	return segments
}

// Slice returns size bytes at a file offset, or nil if they are not all there.
func (f *File) Slice(offset, size uint64) []byte {
	if offset > uint64(len(f.Data)) || size > uint64(len(f.Data))-offset {
		return nil
	}
	if f.loader != nil && !f.loader.load(f.Data, offset, size) {
		return nil
	}
	return f.Data[offset : offset+size]
}

// From returns the bytes from addr to the end of its segment.
func (f *File) From(addr uint64) []byte { return f.Slice(f.extent(addr)) }

// At returns size bytes at addr, or nil if its segment ends before that.
func (f *File) At(addr, size uint64) []byte {
	if offset, rest := f.extent(addr); size <= rest {
		return f.Slice(offset, size)
	}
	return nil
}

func (f *File) extent(addr uint64) (offset, size uint64) {
	for i := range f.Segments {
		s := &f.Segments[i]
		into := addr - s.Vaddr
		if s.Type == elf.PT_LOAD && addr >= s.Vaddr && into < s.Filesz {
			return s.Off + into, s.Filesz - into
		}
	}
	return math.MaxUint64, 0
}

// Segment returns the first segment of a type.
func (f *File) Segment(kind elf.ProgType) (elf.ProgHeader, bool) {
	for _, s := range f.Segments {
		if s.Type == kind {
			return s, true
		}
	}
	return elf.ProgHeader{}, false
}

// FirstLoadSize returns how much of the file's start is loaded as its first segment.
func (f *File) FirstLoadSize() uint64 {
	first, _ := f.Segment(elf.PT_LOAD)
	return first.Off + first.Filesz
}
