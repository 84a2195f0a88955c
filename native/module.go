package native

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/native/internal/cfi"
	"github.com/pystackx/pystackx/native/internal/elfmap"
	"github.com/pystackx/pystackx/native/internal/symbols"
)

const maxModuleWarnings = 4

// A Module is an executable or library as it is loaded. Its file is opened on first use.
type Module struct {
	Path string

	space   *Space
	mapping Mapping

	openOnce  sync.Once
	isOpen    atomic.Bool  // openOnce has run
	file      *elfmap.File // nil if it cannot be had
	firstPage []byte       // of a mapped file, as it was at first
	modified  time.Time
	identity  fileIdentity // zero unless the file's image is shared with other processes
	bias      Addr
	ehFrame   *cfi.Table
	changed   atomic.Bool // the file was, or may have been, written to after it was loaded

	headerOnce sync.Once
	header     loadedHeader

	debugOnce sync.Once
	debug     *elfmap.File

	// openDebug opens a path at which debug information may be.
	openDebug      func(string) (*confined.File, error)
	companionsLock sync.Mutex
	companions     map[string]*elfmap.File

	symbolsOnce sync.Once
	symbols     elfmap.Table

	debugFrameOnce sync.Once
	debugFrame     *cfi.Table

	// lock guards warnings and files.
	lock     sync.Mutex
	warnings []string
	files    []*elfmap.File
}

// Warnings returns what has been found wrong with the module so far.
func (m *Module) Warnings() []string {
	for _, file := range m.opened() {
		if err := file.Err(); err != nil {
			m.warn(fmt.Errorf("%w; some of its names and lines may be missing", err))
		}
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	return slices.Clone(m.warnings)
}

func (m *Module) opened() []*elfmap.File {
	m.lock.Lock()
	defer m.lock.Unlock()
	return m.files
}

// keep notes a file, to be asked for its errors and closed.
func (m *Module) keep(file *elfmap.File) {
	m.lock.Lock()
	defer m.lock.Unlock()
	m.files = append(m.files, file)
}

func (m *Module) warn(err error) {
	if err == nil {
		return
	}
	m.lock.Lock()
	defer m.lock.Unlock()
	if text := m.Path + ": " + err.Error(); len(m.warnings) < maxModuleWarnings && !slices.Contains(m.warnings, text) {
		m.warnings = append(m.warnings, text)
	}
}

// open maps the module's file, or failing that copies the module from the target's memory. It reports whether either
// has worked.
func (m *Module) open() bool {
	m.openOnce.Do(func() {
		defer m.isOpen.Store(true)
		m.bias = m.mapping.Start - Addr(m.mapping.Offset)
		file, err := m.mapFile()
		if errors.Is(err, errOverwritten) {
			m.disown()
			return
		}
		if err != nil {
			var copyErr error
			file, copyErr = m.copyFromMemory()
			if copyErr != nil {
				// A JIT may run code from a file that was never ELF.
				if !errors.Is(err, elfmap.ErrNotELF) {
					m.warn(fmt.Errorf("%w; its frames have no names", err))
				}
				return
			}
			if m.mapping.isFile() {
				m.warn(fmt.Errorf("%w; only the names that it exports are known", err))
			}
		}
		bias, _ := loadBias(file.Segments, m.mapping)
		m.bias = bias
		m.ehFrame = cfi.EHFrame(file)
		m.file = file
	})
	return m.file != nil
}

func (m *Module) mapFile() (*elfmap.File, error) {
	if !m.mapping.isFile() {
		return nil, elfmap.ErrNotELF
	}
	f, err := m.space.files.Mapped(m.mapping)
	if err != nil {
		return nil, err
	}
	suspect := m.mayBeOverwritten(f.Info)
	// A changed file that no longer fits has been overwritten if it was a library. Otherwise it may be a JIT's.
	misfitMeansOverwritten := suspect && m.looksLikeLibrary()
	file, identity, err := m.space.openImage(f)
	if errors.Is(err, elfmap.ErrNotELF) && misfitMeansOverwritten {
		return nil, errOverwritten
	}
	if err != nil {
		return nil, err
	}
	_, fits := loadBias(file.Segments, m.mapping)
	switch {
	case !fits && misfitMeansOverwritten, fits && suspect && m.isOverwritten(file):
		err = errOverwritten
	case !fits:
		err = errors.New("its segments do not match its mapping")
	case suspect && m.writtenInPlace(f.Info):
		m.changed.Store(true)
		m.warn(errWrittenTo)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	m.firstPage = bytes.Clone(file.Slice(0, min(pageSize, uint64(len(file.Data)))))
	m.modified = f.Modified
	m.identity = identity
	m.keep(file)
	return file, nil
}

// looksLikeLibrary is true of a live process's module that is named and mapped as the loader would have it.
func (m *Module) looksLikeLibrary() bool {
	return m.mapping.Inode != 0 && len(m.ownMappings()) > 1 && strings.Contains(path.Base(m.Path), ".so")
}

// loadBias finds the segment behind a mapping. Segments may share a page of the file, so a segment with the mapping's
// permissions is preferred.
func loadBias(segments []elf.ProgHeader, m Mapping) (bias Addr, found bool) {
	for _, s := range segments {
		if s.Type != elf.PT_LOAD || m.Offset >= s.Off+s.Filesz || m.Offset+m.Size() <= s.Off {
			continue
		}
		alike := (s.Flags&elf.PF_X != 0) == m.Exec
		if alike || !found {
			bias = m.Start - Addr(s.Vaddr-s.Off+m.Offset)
			found = true
		}
		if alike {
			break
		}
	}
	return bias, found
}

func (m *Module) close() {
	for _, file := range m.opened() {
		file.Close()
	}
}

// debugFile returns the separate file that has the module's full symbols and DWARF, or nil.
func (m *Module) debugFile() *elfmap.File {
	m.debugOnce.Do(func() {
		if m.open() && m.mapping.isFile() && !m.file.HasDebug("info") {
			var err error
			m.debug, err = symbols.DebugFile(m.file, m.Path, m.openDebug)
			m.keep(m.debug)
			m.warn(err)
		}
	})
	return m.debug
}

// Bias returns what the loader added to the addresses in the module's file.
// It opens the file only if the headers are not in the target's memory.
func (m *Module) Bias() Addr {
	if m.space == nil {
		return 0
	}
	if !m.isOpen.Load() {
		if header := m.headerInMemory(); header.file != nil {
			return header.bias
		}
	}
	m.open()
	return m.bias
}

// Modified returns when the module's file was last written. It is zero if that is not known.
func (m *Module) Modified() time.Time {
	m.open()
	return m.modified
}

// findFDE returns the unwinding entry for pc, in the file's own addresses.
func (m *Module) findFDE(pc Addr) (cfi.FDE, bool) {
	if !m.open() {
		return cfi.FDE{}, false
	}
	fde, err := m.ehFrame.Find(uint64(pc - m.bias))
	if errors.Is(err, cfi.ErrNoFDE) {
		m.debugFrameOnce.Do(m.loadDebugFrame)
		fde, err = m.debugFrame.Find(uint64(pc - m.bias))
	}
	if !errors.Is(err, cfi.ErrNoFDE) {
		m.warn(err)
	}
	return fde, err == nil
}

// rulesAt returns the call frame information for an instruction, and the function that it describes. The rules are nil
// if there is none, and must not be changed.
func (m *Module) rulesAt(pc Addr) (*rules, Range) {
	fde, found := m.findFDE(pc)
	if !found {
		return nil, Range{}
	}
	// The entry is part of the question because it may come from a debug file, which not every process can see.
	type rowAt struct{ entry, pc uint64 }
	type decoded struct {
		rules *rules
		err   error
	}
	inFile := uint64(pc - m.bias)
	answer := oncePerFile(m, rowAt{fde.Start, inFile}, func() decoded {
		row, err := fde.Row(inFile)
		if err != nil {
			return decoded{err: err}
		}
		return decoded{rules: rulesFromRow(&row)}
	})
	if answer.err != nil {
		m.warn(answer.err)
		return nil, Range{}
	}
	return answer.rules, m.loaded(fde.Start, fde.End)
}

func (m *Module) loadDebugFrame() {
	m.debugFrame = cfi.DebugFrame(nil)
	file := m.file
	if !file.HasDebug("frame") && m.debugFile() != nil {
		file = m.debug
	}
	data, err := file.Debug("frame")
	m.warn(err)
	m.debugFrame = cfi.DebugFrame(data)
}

func (m *Module) loaded(start, end uint64) Range {
	return Range{m.bias + Addr(start), m.bias + Addr(end)}
}
