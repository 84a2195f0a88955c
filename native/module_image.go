package native

import (
	"debug/elf"
	"errors"
	"sort"

	"github.com/pystackx/pystackx/native/internal/elfmap"
)

const maxCopiedImage = 256 << 20

// copyFromMemory rebuilds the loaded parts of a module whose file cannot be opened, or of the vDSO, which has no file.
// The loaded parts include the unwinding tables and the exported symbols.
func (m *Module) copyFromMemory() (*elfmap.File, error) {
	header, err := elfmap.Parse(readUpTo(m.space, m.Header(), pageSize))
	if err != nil {
		return nil, err
	}
	bias, fits := loadBias(header.Segments, m.mapping)
	if !fits {
		return nil, errors.New("its segments do not match its mapping")
	}
	if !m.mapping.isFile() {
		return elfmap.Parse(readUpTo(m.space, m.mapping.Start, int(min(m.mapping.Size(), maxCopiedImage))))
	}
	var size uint64
	for _, s := range header.Segments {
		if s.Type == elf.PT_LOAD {
			if s.Off > maxCopiedImage || s.Filesz > maxCopiedImage {
				return nil, errors.New("it is too large to copy from memory")
			}
			size = max(size, s.Off+s.Filesz)
		}
	}
	image := make([]byte, size)
	budget := uint64(maxCopiedImage)
	for _, s := range header.Segments {
		if s.Type != elf.PT_LOAD || s.Filesz > budget {
			continue
		}
		if err := m.copySegment(bias+Addr(s.Vaddr), image[s.Off:s.Off+s.Filesz]); err != nil {
			return nil, err
		}
		budget -= s.Filesz
	}
	file, err := elfmap.Parse(image)
	if err == nil {
		file.Bias = uint64(bias)
	}
	return file, err
}

// copySegment leaves zero the pages that are on a mount that does not answer, and that the process has not touched.
func (m *Module) copySegment(addr Addr, into []byte) error {
	err := m.space.Read(addr, into)
	if err == nil || m.space.layout.Load().remoteIn(addr, len(into)) == nil {
		return err
	}
	for len(into) > 0 {
		page := into[:min(int(pageSize-addr%pageSize), len(into))]
		if m.space.Read(addr, page) != nil {
			clear(page)
		}
		addr = addr.Add(len(page))
		into = into[len(page):]
	}
	return nil
}

// ownMappings returns the run of mappings of the module's file around its code.
func (m *Module) ownMappings() []Mapping {
	var own []Mapping
	for _, other := range m.space.layout.Load().mappings {
		if other.Path != m.Path || other.Inode != m.mapping.Inode {
			continue
		}
		if other.Offset == 0 && other.Start <= m.mapping.Start {
			own = own[:0]
		}
		own = append(own, other)
	}
	return own
}

// Header returns where the start of the module's file is mapped.
func (m *Module) Header() Addr {
	header := m.mapping.Start
	if m.space == nil {
		return header
	}
	mappings := m.space.layout.Load().mappings
	above := sort.Search(len(mappings), func(i int) bool { return mappings[i].Start > m.mapping.Start })
	for i := above - 1; i >= 0; i-- {
		if other := &mappings[i]; other.Inode == m.mapping.Inode && other.Path == m.Path {
			header = other.Start
			if other.Offset == 0 {
				break
			}
		}
	}
	return header
}

// Variables returns the module's writable memory: its data and bss.
// If its mount does not answer, the pages that the process has never touched are left out.
func (m *Module) Variables() Ranges {
	var ranges Ranges
	for _, r := range m.writable() {
		ranges = append(ranges, m.space.atHand(r)...)
	}
	return ranges
}

func (m *Module) writable() Ranges {
	var ranges Ranges
	if m.open() {
		for _, s := range m.file.Segments {
			if s.Type == elf.PT_LOAD && s.Flags&elf.PF_W != 0 {
				ranges = append(ranges, m.loaded(s.Vaddr, s.Vaddr+s.Memsz))
			}
		}
		return ranges
	}
	for _, own := range m.ownMappings() {
		if !own.Write {
			continue
		}
		next, found := m.space.MappingFrom(own.End)
		isBSS := next.Start == own.End && next.Path == "" && next.Write
		if found && isBSS {
			own.End = next.End
		}
		ranges = append(ranges, own.Range)
	}
	return ranges
}
