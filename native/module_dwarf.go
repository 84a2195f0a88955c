package native

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"strings"

	"github.com/pystackx/pystackx/native/internal/elfmap"
	"github.com/pystackx/pystackx/native/internal/lines"
	"github.com/pystackx/pystackx/native/internal/symbols"
)

// dwarfFile returns the file that has the module's DWARF, or nil.
func (m *Module) dwarfFile() *elfmap.File {
	if !m.open() {
		return nil
	}
	file := m.file
	if debug := m.debugFile(); debug != nil {
		file = debug
	}
	if !file.HasDebug("info") {
		return nil
	}
	return file
}

func (m *Module) positions(offsets []uint64) [][]lines.Position {
	file := m.dwarfFile()
	if file == nil {
		return nil
	}
	positions, err := lines.Resolve(file, companions{m}, offsets)
	if errors.Is(err, lines.ErrCompanionMissing) {
		m.warn(fmt.Errorf("%w; inlined calls and variables may be missing", err))
	} else if err != nil {
		m.warn(fmt.Errorf("damaged DWARF, so source lines may be missing: %w", err))
	}
	return positions
}

func withPositions(chain []Location, positions []lines.Position) []Location {
	for depth, p := range positions {
		if depth > 0 {
			chain = append(chain, Location{})
		}
		l := &chain[depth]
		if l.Function == "" {
			var parts []string
			for _, name := range append(p.Enclosing, p.Function) {
				parts = append(parts, symbols.Readable(name))
			}
			l.Function = strings.Join(parts, "::")
		}
		l.File = strings.Clone(p.File)
		l.Line = p.Line
		l.NoReturn = p.NoReturn
	}
	return chain
}

// companions looks for the files to which a module's DWARF refers.
type companions struct{ *Module }

func (c companions) openCompanion(name string) *elfmap.File {
	c.companionsLock.Lock()
	defer c.companionsLock.Unlock()
	file, tried := c.companions[name]
	if tried {
		return file
	}
	if found, err := c.openDebug(name); err == nil {
		file, _ = elfmap.Open(found)
		c.keep(file)
	}
	if c.companions == nil {
		c.companions = map[string]*elfmap.File{}
	}
	c.companions[name] = file
	return file
}

func (c companions) Shared(name string, buildID []byte) *elfmap.File {
	for _, candidate := range symbols.SharedFilePaths(c.file, c.Path, name, buildID) {
		if file := c.openCompanion(candidate); file != nil && string(file.BuildID()) == string(buildID) {
			return file
		}
	}
	return nil
}

func (c companions) Split(dir, name string) iter.Seq[*elfmap.File] {
	if !path.IsAbs(name) {
		name = path.Join(dir, name)
	}
	if !path.IsAbs(name) {
		name = path.Join(path.Dir(c.Path), name)
	}
	return func(yield func(*elfmap.File) bool) {
		for _, candidate := range []string{c.Path + ".dwp", name, path.Join(path.Dir(c.Path), path.Base(name))} {
			if file := c.openCompanion(candidate); file != nil && !yield(file) {
				return
			}
		}
	}
}
