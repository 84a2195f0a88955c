package native

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// BuildID returns the module's GNU build id, or nil if it has none or it cannot be known. It is read from the
// target's memory. The file is opened only if that memory suggests that the file was overwritten.
func (m *Module) BuildID() []byte {
	if m.space == nil {
		return nil
	}
	mem := m.space.recordedMemory()
	header, bias, found := m.headerIn(mem)
	if !found {
		return nil
	}
	if m.mapping.isFile() && bias != 0 && !isRelocated(mem, header, bias) {
		m.open()
	}
	if m.changed.Load() {
		return nil
	}
	if id := header.BuildID(); id != nil {
		return bytes.Clone(id)
	}
	// patchelf moves the notes out of the first page.
	for _, s := range header.Segments {
		if s.Type != elf.PT_NOTE || s.Off+s.Filesz <= pageSize {
			continue
		}
		if id := elfmap.BuildIDIn(readUpTo(mem, bias+Addr(s.Vaddr), int(min(s.Filesz, pageSize)))); id != nil {
			return bytes.Clone(id)
		}
	}
	return nil
}

// headerIn parses the module's first page as it is in mem.
func (m *Module) headerIn(mem Memory) (header *elfmap.File, bias Addr, found bool) {
	header, err := elfmap.Parse(readUpTo(mem, m.Header(), pageSize))
	if err != nil {
		return nil, 0, false
	}
	bias, found = loadBias(header.Segments, m.mapping)
	return header, bias, found
}

// isRelocated reports whether the loader's relocations are still in memory. Overwriting a file discards them.
func isRelocated(mem Memory, header *elfmap.File, bias Addr) bool {
	const entrySize = 2 * wordSize
	dynamic, _ := header.Segment(elf.PT_DYNAMIC)
	entries := readUpTo(mem, bias+Addr(dynamic.Vaddr), int(min(dynamic.Filesz, pageSize)))
	for entry := range slices.Chunk(entries[:len(entries)&^(entrySize-1)], entrySize) {
		value := Addr(binary.LittleEndian.Uint64(entry[wordSize:]))
		switch elf.DynTag(binary.LittleEndian.Uint64(entry)) {
		case elf.DT_NULL:
			return false
		case elf.DT_STRTAB: // glibc relocates the entry itself
			if value >= bias {
				return true
			}
		case elf.DT_INIT_ARRAY: // every loader relocates what it points to
			if first, err := ReadPointer(mem, bias+value); err == nil && first >= bias {
				return true
			}
		}
	}
	return false
}

// recordedMemory is the target's memory without what a core takes from files on this machine.
func (s *Space) recordedMemory() Memory {
	if core, ok := s.files.(interface{ Recorded() Memory }); ok {
		return core.Recorded()
	}
	return s
}
