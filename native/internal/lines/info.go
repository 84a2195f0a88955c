package lines

import (
	"debug/dwarf"
	"errors"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/pystackx/pystackx/native/internal/cursor"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// debugInfo is one file's DWARF, of which only some units may have been opened.
type debugInfo struct {
	file     *elfmap.File // nil for a split unit
	sections map[string][]byte
	// some has only the units in opened. It is nil if parsing all units was as cheap.
	some   *dwarf.Data
	opened [][2]dwarf.Offset
	whole  func() (*dwarf.Data, error)
	// shared gives what dwz has moved to another file, or nil.
	shared     func() *debugInfo
	unitStarts func() []dwarf.Offset
	children   map[dwarf.Offset][]dwarf.Offset
}

func newDebugInfo(sections map[string][]byte, file *elfmap.File) *debugInfo {
	return &debugInfo{
		file: file, sections: sections, children: map[dwarf.Offset][]dwarf.Offset{},
		shared: func() *debugInfo { return nil },
		whole:  sync.OnceValues(func() (*dwarf.Data, error) { return parse(sections, sections["info"]) }),
		unitStarts: sync.OnceValue(func() (starts []dwarf.Offset) {
			for c := cursor.At(sections["info"], 0); c.More(); c.Bytes(uint64(c.U32())) {
				starts = append(starts, dwarf.Offset(c.Pos()))
			}
			return starts
		}),
	}
}

// open returns DWARF in which at least the listed units can be read.
func (d *debugInfo) open(listed map[uint64][]int, wanted int) (_ *dwarf.Data, err error) {
	for _, indexes := range listed {
		wanted -= len(indexes)
	}
	if wanted == 0 {
		if info, kept := slim(d.sections["info"], listed); info != nil {
			d.opened = kept
			d.some, err = parse(d.sections, info)
			return d.some, err
		}
	}
	return d.whole()
}

// dataAt returns DWARF in which an offset can be read, or nil.
func (d *debugInfo) dataAt(offset dwarf.Offset) *dwarf.Data {
	if slices.ContainsFunc(d.opened, func(span [2]dwarf.Offset) bool { return span[0] <= offset && offset < span[1] }) {
		return d.some
	}
	data, _ := d.whole()
	return data
}

// readerAt is for an offset at which an entry has been read.
func (d *debugInfo) readerAt(offset dwarf.Offset) *dwarf.Reader {
	reader := d.dataAt(offset).Reader()
	reader.Seek(offset)
	return reader
}

// entryAt follows a reference, which may lead to any unit.
func (d *debugInfo) entryAt(offset dwarf.Offset) Entry {
	if d.dataAt(offset) == nil {
		return Entry{}
	}
	if entry, _ := d.readerAt(offset).Next(); entry != nil {
		return Entry{entry, d}
	}
	return Entry{}
}

// headerOf returns the start of the unit that holds an offset.
func (d *debugInfo) headerOf(offset dwarf.Offset) dwarf.Offset {
	starts := d.unitStarts()
	i, _ := slices.BinarySearch(starts, offset+1)
	return starts[max(i-1, 0)]
}

// rootOf returns the first entry of the unit that holds an offset.
func (d *debugInfo) rootOf(offset dwarf.Offset) Entry {
	if data := d.dataAt(offset); data != nil {
		if root := rootAfter(data.Reader(), uint64(d.headerOf(offset))); root != nil {
			return Entry{root, d}
		}
	}
	return Entry{}
}

func load(f *elfmap.File) (map[string][]byte, error) {
	names := [...]string{"info", "abbrev", "line", "ranges", "str", "aranges", "addr", "line_str", "str_offsets", "rnglists"}
	var contents [len(names)][]byte
	var errs [len(names)]error
	var inflating sync.WaitGroup
	for i, name := range names {
		read := func() {
			defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
			defer catch(&errs[i])
			contents[i], errs[i] = f.Debug(name)
		}
		if f.IsCompressed(name) {
			inflating.Go(read)
		} else {
			read()
		}
	}
	inflating.Wait()
	sections := map[string][]byte{}
	for i, name := range names {
		sections[name] = contents[i]
	}
	return sections, errors.Join(errs[:]...)
}

func parse(sections map[string][]byte, info []byte) (*dwarf.Data, error) {
	data, err := dwarf.New(sections["abbrev"], nil, nil, info, sections["line"], nil, sections["ranges"], sections["str"])
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		if err == nil {
			err = data.AddSection(".debug_"+name, sections[name])
		}
	}
	return data, err
}
