package native

import (
	"slices"

	"github.com/pystackx/pystackx/native/internal/elfmap"
	"github.com/pystackx/pystackx/native/internal/lines"
	"github.com/pystackx/pystackx/native/internal/symbols"
)

// Export returns the extent of a symbol that the module exports.
func (m *Module) Export(name string) (Range, bool) {
	if !m.open() {
		return Range{}, false
	}
	type exportNamed string
	symbol := oncePerFile(m, exportNamed(name), func() elfmap.Symbol {
		symbol, _ := m.file.Dynsym().Find(name)
		return symbol
	})
	if !symbol.Defined() {
		return Range{}, false
	}
	return m.loaded(symbol.Value, symbol.Value+symbol.Size), true
}

// Symbol is like Export, but also searches the full symbol tables, which is slower.
func (m *Module) Symbol(name string) (Range, bool) {
	if extent, found := m.Export(name); found || m.file == nil {
		return extent, found
	}
	return m.find(m.fullSymbols(), name)
}

func (m *Module) find(table elfmap.Table, name string) (Range, bool) {
	s, found := table.Find(name)
	if !found {
		return Range{}, false
	}
	return m.loaded(s.Value, s.Value+s.Size), true
}

func (m *Module) fullSymbols() elfmap.Table {
	m.symbolsOnce.Do(func() { m.symbols = m.findFullSymbols() })
	return m.symbols
}

func (m *Module) findFullSymbols() elfmap.Table {
	if table := m.file.Symtab(); table.Len() > 0 {
		return table
	}
	if debug := m.debugFile(); debug != nil {
		return debug.Symtab()
	}
	table, err := symbols.MiniDebugInfo(m.file)
	m.warn(err)
	return table
}

// Preload opens the module and brings its symbols into memory, which is most of the cost of a first [Module.Locate].
func (m *Module) Preload() {
	if m.open() {
		m.fullSymbols().Touch()
	}
}

// Section returns where a section is loaded.
func (m *Module) Section(name string) (Range, bool) {
	if !m.open() {
		return Range{}, false
	}
	s, found := m.file.Section(name)
	return m.loaded(s.Addr, s.Addr+s.Size), found
}

// A Location is a place in a function. What is not known is empty.
type Location struct {
	Function string
	// Symbol is the name in the symbol table, before demangling.
	Symbol string
	File   string
	Line   int
	// NoReturn is set if the function is declared never to return.
	NoReturn bool
}

// Locate returns, for each address, its function followed by the calls inlined
// there. Ask for all of a module's addresses at once, since many cost about as much
// as one address does. Source positions and inlined calls cost far more than names.
func (m *Module) Locate(addrs []Addr, withSource bool) map[Addr][]Location {
	if !m.open() || m.changedSinceOpened() {
		return nil
	}
	offsets := make([]uint64, len(addrs))
	for i, addr := range addrs {
		offsets[i] = uint64(addr - m.bias)
	}
	slices.Sort(offsets)
	offsets = slices.Compact(offsets)
	matches := symbols.Covering(m.symbolTables(), offsets, func(addr, start uint64) bool {
		fde, found := m.findFDE(m.bias + Addr(addr))
		if found {
			return fde.Start == start
		}
		return start == m.file.Entry && addr-start < startSize
	})
	var positions [][]lines.Position
	if withSource {
		positions = m.positions(offsets)
	}
	located := make(map[Addr][]Location, len(offsets))
	for i, offset := range offsets {
		name := symbols.Readable(matches[i].Name)
		chain := []Location{{Function: name, Symbol: matches[i].Name}}
		if positions != nil {
			chain = withPositions(chain, positions[i])
		}
		located[m.bias+Addr(offset)] = chain
	}
	return located
}

func (m *Module) symbolTables() []elfmap.Table {
	// A full table repeats the exported symbols, but .gnu_debugdata does not.
	if m.file.Symtab().Len() == 0 {
		return []elfmap.Table{m.fullSymbols(), m.file.Dynsym()}
	}
	return []elfmap.Table{m.fullSymbols()}
}

// symbolAround returns the extent of the symbol that covers addr, or nothing.
func (m *Module) symbolAround(addr Addr) Range {
	if !m.open() {
		return Range{}
	}
	match := symbols.Covering(m.symbolTables(), []uint64{uint64(addr - m.bias)}, func(_, _ uint64) bool { return false })[0]
	return m.loaded(match.Start, match.End)
}
