package native

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// BuildID returns the module's GNU build id, or nil if the module has none or the id cannot be known. The id is read
// from the target's memory. The file is opened only if the memory suggests that the file was overwritten.
func (m *Module) BuildID() []byte {
	if m.space == nil {
		return nil
	}
	header := m.headerInMemory()
	if header.file == nil {
		return nil
	}
	mem := m.space.recordedMemory()
	needsRelocation := m.mapping.isFile() && header.bias != 0
	if needsRelocation && !isRelocated(mem, header.file, header.bias) {
		m.open()
	}
	if m.changed.Load() {
		return nil
	}
	for _, segment := range header.file.Segments {
		if segment.Type != elf.PT_NOTE {
			continue
		}
		notes := header.file.Slice(segment.Off, segment.Filesz)
		if notes == nil { // patchelf moves the notes away from the header
			notes = readUpTo(mem, header.bias+Addr(segment.Vaddr), int(min(segment.Filesz, pageSize)))
		}
		if id := elfmap.BuildIDIn(notes); id != nil {
			return bytes.Clone(id)
		}
	}
	return nil
}

// A loadedHeader is the start of a module's file, as the target has it in memory.
type loadedHeader struct {
	// file is nil if the header cannot be read, or does not fit the mapping.
	file *elfmap.File
	bias Addr
}

// headerInMemory reads the header once. A process that has imported PyTorch has hundreds of modules, and a report
// lists the build id and the bias of each.
func (m *Module) headerInMemory() loadedHeader {
	const usualSize = 1024 // the ELF header, a dozen program headers and the notes
	m.headerOnce.Do(func() {
		mem := m.space.recordedMemory()
		file, err := elfmap.Parse(readUpTo(mem, m.Header(), usualSize))
		if err != nil {
			file, err = elfmap.Parse(readUpTo(mem, m.Header(), pageSize))
		}
		if err != nil {
			return
		}
		if bias, fits := loadBias(file.Segments, m.mapping); fits {
			m.header = loadedHeader{file, bias}
		}
	})
	return m.header
}

// isRelocated reports whether the loader's relocations are still in memory. Overwriting a file discards them.
func isRelocated(mem Memory, header *elfmap.File, bias Addr) bool {
	const entrySize = 2 * wordSize
	dynamic, _ := header.Segment(elf.PT_DYNAMIC)
	entries := readUpTo(mem, bias+Addr(dynamic.Vaddr), int(min(dynamic.Filesz, pageSize)))
	var initializers Addr
	for entry := range slices.Chunk(entries[:len(entries)&^(entrySize-1)], entrySize) {
		tag := elf.DynTag(binary.LittleEndian.Uint64(entry))
		value := Addr(binary.LittleEndian.Uint64(entry[wordSize:]))
		if tag == elf.DT_NULL {
			break
		}
		if tag == elf.DT_STRTAB && value >= bias {
			return true // glibc relocates the entry itself
		}
		if tag == elf.DT_INIT_ARRAY {
			initializers = bias + value
		}
	}
	if initializers == 0 {
		return false
	}
	// Every loader relocates the pointers to the initializers.
	first, err := ReadPointer(mem, initializers)
	return err == nil && first >= bias
}

// recordedMemory is the target's memory without what a core takes from files on this machine.
func (s *Space) recordedMemory() Memory {
	if core, ok := s.files.(interface{ Recorded() Memory }); ok {
		return core.Recorded()
	}
	return s
}
