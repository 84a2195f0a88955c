package elfmap

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

const (
	maxInflatedSection = 2 << 30
	// maxInflation is deflate's own ceiling. Debug sections stay far below it.
	maxInflation = 1032
)

// A Section is one entry of the section table.
type Section struct {
	Addr, Size uint64

	name, link, info uint32
	kind             elf.SectionType
	flags            elf.SectionFlag
	offset           uint64
}

func (f *File) findSections(offset, count, namesIndex uint64) {
	f.sections = f.Slice(offset, sectionSize)
	if offset == 0 || f.sections == nil {
		f.sections = nil
		return
	}
	// Values too large for the ELF header are kept in section 0.
	first := f.sectionAt(0)
	if count == 0 {
		count = min(first.Size, 1<<24)
	}
	if namesIndex == uint64(elf.SHN_XINDEX) {
		namesIndex = uint64(first.link)
	}
	f.sections = f.Slice(offset, count*sectionSize)
	f.sectionNames = f.Contents(f.sectionAt(namesIndex))
}

// sectionAt returns the null section for an index out of range.
func (f *File) sectionAt(index uint64) Section {
	c := cursor.At(f.sections, index*sectionSize)
	return Section{
		name: c.U32(), kind: elf.SectionType(c.U32()), flags: elf.SectionFlag(c.U64()),
		Addr: c.U64(), offset: c.U64(), Size: c.U64(), link: c.U32(), info: c.U32(),
	}
}

// Section finds a section by name.
func (f *File) Section(name string) (Section, bool) {
	for i := range len(f.sections) / sectionSize {
		if hasString(f.sectionNames, binary.LittleEndian.Uint32(f.sections[i*sectionSize:]), name) {
			return f.sectionAt(uint64(i)), true
		}
	}
	return Section{}, false
}

func hasString(table []byte, offset uint32, want string) bool {
	end := int(offset) + len(want)
	return end < len(table) && table[end] == 0 && string(table[offset:end]) == want
}

// Contents returns a section's bytes as they are stored.
func (f *File) Contents(s Section) []byte {
	if s.kind == elf.SHT_NOBITS || s.kind == elf.SHT_NULL {
		return nil
	}
	return f.Slice(s.offset, s.Size)
}

// Named returns the stored bytes of a section, or nil.
func (f *File) Named(name string) []byte {
	s, _ := f.Section(name)
	return f.Contents(s)
}

// HasDebug reports whether the file holds the DWARF section ".debug_"+suffix.
func (f *File) HasDebug(suffix string) bool {
	return f.hasContents(".debug_"+suffix) || f.hasContents(".zdebug_"+suffix)
}

func (f *File) hasContents(name string) bool {
	s, _ := f.Section(name)
	size := uint64(len(f.Data))
	isStored := s.kind != elf.SHT_NOBITS && s.kind != elf.SHT_NULL && s.Size > 0
	isInFile := s.offset <= size && s.Size <= size-s.offset
	return isStored && isInFile
}

// IsCompressed reports whether the DWARF section ".debug_"+suffix has the flag for compression.
func (f *File) IsCompressed(suffix string) bool {
	s, _ := f.Section(".debug_" + suffix)
	return s.flags&elf.SHF_COMPRESSED != 0
}

// Debug returns the DWARF section ".debug_"+suffix, decompressed. It is nil if absent.
func (f *File) Debug(suffix string) ([]byte, error) {
	s, found := f.Section(".debug_" + suffix)
	if !found {
		old := f.Named(".zdebug_" + suffix)
		if len(old) < 12 || string(old[:4]) != "ZLIB" {
			return nil, nil
		}
		return inflate(elf.COMPRESS_ZLIB, old[12:], binary.BigEndian.Uint64(old[4:]))
	}
	if s.flags&elf.SHF_COMPRESSED == 0 {
		return f.Contents(s), nil
	}
	c := cursor.At(f.Contents(s), 0)
	method := c.U32()
	_ = c.U32() // reserved
	size := c.U64()
	_ = c.U64() // alignment
	data, err := inflate(elf.CompressionType(method), c.Rest(), size)
	if err != nil {
		return nil, fmt.Errorf(".debug_%s: %w", suffix, err)
	}
	return data, nil
}

func inflate(method elf.CompressionType, packed []byte, size uint64) ([]byte, error) {
	if size > maxInflatedSection || size > uint64(len(packed))*maxInflation {
		return nil, fmt.Errorf("%d compressed bytes claim to hold %d, which is past the limit", len(packed), size)
	}
	var stream io.Reader
	switch method {
	case elf.COMPRESS_ZLIB:
		reader, err := zlib.NewReader(bytes.NewReader(packed))
		if err != nil {
			return nil, err
		}
		stream = reader
	case elf.COMPRESS_ZSTD:
		reader, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<27))
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		stream = reader
	default:
		return nil, fmt.Errorf("unknown compression type %d", uint32(method))
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(stream, data); err != nil {
		return nil, err
	}
	return data, nil
}
