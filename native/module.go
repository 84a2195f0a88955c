package native

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"sync"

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

	openOnce sync.Once
	file     *elfmap.File // nil if it cannot be had
	bias     Addr
	ehFrame  *cfi.Table

	debugOnce sync.Once
	debug     *elfmap.File

	symbolsOnce sync.Once
	symbols     elfmap.Table

	debugFrameOnce sync.Once
	debugFrame     *cfi.Table

	warningsLock sync.Mutex
	warnings     []string
}

// Warnings returns what has been found wrong with the module so far.
func (m *Module) Warnings() []string {
	m.warningsLock.Lock()
	defer m.warningsLock.Unlock()
	return slices.Clone(m.warnings)
}

func (m *Module) warn(err error) {
	if err == nil {
		return
	}
	m.warningsLock.Lock()
	defer m.warningsLock.Unlock()
	if text := m.Path + ": " + err.Error(); len(m.warnings) < maxModuleWarnings && !slices.Contains(m.warnings, text) {
		m.warnings = append(m.warnings, text)
	}
}

func (m *Module) open() bool {
	m.openOnce.Do(func() {
		m.bias = m.mapping.Start - Addr(m.mapping.Offset)
		file, err := m.mapFile()
		if err != nil {
			var copyErr error
			if file, copyErr = m.copyFromMemory(); copyErr != nil {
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
		m.bias, m.ehFrame, m.file = bias, cfi.EHFrame(file), file
	})
	return m.file != nil
}

func (m *Module) mapFile() (*elfmap.File, error) {
	if !m.mapping.isFile() {
		return nil, elfmap.ErrNotELF
	}
	f, err := m.space.target.OpenMapped(m.mapping)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	file, err := elfmap.Map(f)
	if err != nil {
		return nil, err
	}
	if _, fits := loadBias(file.Segments, m.mapping); !fits {
		file.Close()
		return nil, errors.New("its segments do not match its mapping")
	}
	return file, nil
}

// loadBias finds the segment behind a mapping. Segments may share a page of the
// file, so one with the mapping's permissions is preferred.
func loadBias(segments []elf.ProgHeader, m Mapping) (bias Addr, found bool) {
	for _, s := range segments {
		if s.Type != elf.PT_LOAD || m.Offset >= s.Off+s.Filesz || m.Offset+m.Size() <= s.Off {
			continue
		}
		alike := (s.Flags&elf.PF_X != 0) == m.Exec
		if alike || !found {
			bias, found = m.Start-Addr(s.Vaddr-s.Off+m.Offset), true
		}
		if alike {
			break
		}
	}
	return bias, found
}

func (m *Module) close() {
	m.file.Close()
	m.debug.Close()
}

// debugFile returns the file that has the module's full symbols and DWARF, if another does.
func (m *Module) debugFile() *elfmap.File {
	m.debugOnce.Do(func() {
		if m.open() && m.mapping.isFile() && !m.file.HasDebug("info") {
			m.debug = symbols.DebugFile(m.file, m.Path, m.space.target.OpenDebug)
		}
	})
	return m.debug
}

// Bias returns what the loader added to the addresses in the module's file.
func (m *Module) Bias() Addr {
	m.open()
	return m.bias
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
