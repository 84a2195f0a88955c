package core

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

const pageSize = 4096

// Read takes what the core leaves out, such as code, from the mapped files.
func (f *File) Read(addr native.Addr, p []byte) error {
	for len(p) > 0 {
		n, dumped := f.readDumped(addr, p)
		if !dumped {
			n = f.readMapped(addr, p)
		}
		if n == 0 {
			return native.UnreadableError{Addr: addr}
		}
		addr = addr.Add(n)
		p = p[n:]
	}
	return nil
}

// dumpedMemory is only what the core itself holds.
type dumpedMemory struct{ core *File }

// Recorded is for [native.Module.BuildID], which must not take a file's word for what was loaded.
func (f files) Recorded() native.Memory { return dumpedMemory{f.File} }

func (d dumpedMemory) Read(addr native.Addr, p []byte) error {
	for len(p) > 0 {
		n, _ := d.core.readDumped(addr, p)
		if n == 0 {
			return native.UnreadableError{Addr: addr}
		}
		addr = addr.Add(n)
		p = p[n:]
	}
	return nil
}

func (f *File) segmentAt(addr native.Addr) *segment {
	after := sort.Search(len(f.segments), func(i int) bool { return f.segments[i].Start > addr })
	if after == 0 || !f.segments[after-1].Contains(addr) {
		return nil
	}
	return &f.segments[after-1]
}

// readDumped reads from the core itself. dumped is false if the mapped file should be read instead. A truncated core
// may read nothing although dumped is true.
func (f *File) readDumped(addr native.Addr, p []byte) (n int, dumped bool) {
	s := f.segmentAt(addr)
	if s == nil || uint64(addr-s.Start) >= s.dumped {
		return 0, false
	}
	into := uint64(addr - s.Start)
	n, _ = f.data.ReadAt(p[:min(uint64(len(p)), s.dumped-into)], int64(s.offset+into))
	if n > 0 {
		return n, true
	}
	// Code and headers are as the file has them. Other read-only pages may have been relocated before they were protected.
	m := f.mappingAt(addr)
	equalsFile := m != nil && !m.Write && (m.Exec || m.Offset == 0)
	return 0, !equalsFile
}

func (f *File) mappingAt(addr native.Addr) *native.Mapping {
	i := sort.Search(len(f.mappings), func(i int) bool { return f.mappings[i].End > addr })
	if i == len(f.mappings) || addr < f.mappings[i].Start {
		return nil
	}
	return &f.mappings[i]
}

func (f *File) readMapped(addr native.Addr, p []byte) int {
	m := f.mappingAt(addr)
	if m == nil || f.files[m.Path] == nil {
		return 0
	}
	file, err := f.find(m.Path)
	if err != nil {
		return 0
	}
	n, _ := file.ReadAt(p[:min(uint64(len(p)), uint64(m.End-addr))], int64(m.Offset+uint64(addr-m.Start)))
	return n
}

// buildMappings joins the list of files, which has no permissions, with the segments, which have no names.
func (f *File) buildMappings() {
	mappings := slices.Clone(f.mapped)
	named := map[native.Addr]bool{}
	for _, m := range mappings {
		named[m.Start] = true
		if f.files[m.Path] == nil {
			f.files[m.Path] = &mappedFile{}
		}
		if m.Offset != 0 {
			continue
		}
		// A file may be mapped twice, and the core may hold only one of the headers.
		file := f.files[m.Path]
		if file.header == 0 || f.hasHeader(m.Start) && !f.hasHeader(file.header) {
			file.header = m.Start
		}
	}
	for i := range mappings {
		m := &mappings[i]
		if s := f.segmentAt(m.Start); s != nil {
			m.Write = s.write
			m.Exec = s.exec
			m.Guard = !s.read
		} else {
			m.Exec = f.isCode(m)
		}
	}
	vdso := f.auxiliaryValue(auxVDSO)
	stack := f.auxiliaryValue(auxRandom)
	for _, s := range f.segments {
		m := native.Mapping{Range: s.Range, Write: s.write, Exec: s.exec, Guard: !s.read}
		switch {
		case named[s.Start]:
			continue
		case s.Start == vdso:
			m.Path = "[vdso]"
		case s.Contains(stack):
			m.Path = "[stack]"
		}
		mappings = append(mappings, m)
	}
	slices.SortFunc(mappings, func(a, b native.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	for _, m := range mappings {
		if len(f.mappings) == 0 || m.Start >= f.mappings[len(f.mappings)-1].End {
			f.mappings = append(f.mappings, m)
		}
	}
}

func (f *File) hasHeader(addr native.Addr) bool {
	magic := make([]byte, len(elf.ELFMAG))
	n, _ := f.readDumped(addr, magic)
	return string(magic[:n]) == elf.ELFMAG
}

// firstPage returns the start of a mapped file, which by default a core keeps so that the file can be recognised.
func (f *File) firstPage(path string) *elfmap.File {
	page := make([]byte, pageSize)
	n, _ := f.readDumped(f.files[path].header, page)
	header, _ := elfmap.Parse(page[:n])
	return header
}

// isCode goes by the file's own segments. It is for gcore, which lists no segment for the memory that it leaves out.
func (f *File) isCode(m *native.Mapping) bool {
	header := f.firstPage(m.Path)
	return header != nil && slices.ContainsFunc(header.Segments, func(s elf.ProgHeader) bool {
		isMapped := m.Offset >= s.Off&^(pageSize-1) && m.Offset < s.Off+s.Filesz
		return s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 && isMapped
	})
}
