// Package lines finds source positions and inlined calls in DWARF 2 to 5. It
// parses only the compilation units that hold the addresses asked for.
package lines

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// A Position is a line of a function.
type Position struct {
	// Function is the linkage name if there is one, and may be empty.
	Function string
	File     string
	Line     int
}

// Resolve returns, for each of the sorted addresses, the function that holds it
// followed by the calls inlined into it, outermost first. With an error it
// returns whatever was resolved before the damage.
func Resolve(f *elfmap.File, addrs []uint64) (found [][]Position, err error) {
	found = make([][]Position, len(addrs))
	defer catch(&err)
	sections, err := load(f)
	if err != nil {
		return found, err
	}
	listed := unitsByAranges(sections["aranges"], addrs)
	d, err := open(sections, listed, len(addrs))
	if err != nil {
		return found, err
	}
	units, err := findUnits(d.Data, listed, addrs)
	for _, u := range units {
		err = errors.Join(err, u.resolve(d, found))
	}
	return found, err
}

// debugInfo is DWARF of which only some units may have been opened.
type debugInfo struct {
	*dwarf.Data
	opened [][2]dwarf.Offset // nil if all are
	whole  func() (*dwarf.Data, error)
}

func open(sections map[string][]byte, listed map[uint64][]int, wanted int) (d *debugInfo, err error) {
	d = &debugInfo{whole: sync.OnceValues(func() (*dwarf.Data, error) { return parse(sections, sections["info"]) })}
	for _, indexes := range listed {
		wanted -= len(indexes)
	}
	if wanted == 0 {
		if info, kept := slim(sections["info"], listed); info != nil {
			d.opened = kept
			d.Data, err = parse(sections, info)
			return d, err
		}
	}
	d.Data, err = d.whole()
	return d, err
}

// entryAt follows a reference, which may lead to any unit. It returns nil for a damaged one.
func (d *debugInfo) entryAt(offset dwarf.Offset) *dwarf.Entry {
	data := d.Data
	if !slices.ContainsFunc(d.opened, func(span [2]dwarf.Offset) bool { return span[0] <= offset && offset < span[1] }) {
		if data, _ = d.whole(); data == nil {
			return nil
		}
	}
	reader := data.Reader()
	reader.Seek(offset)
	entry, _ := reader.Next()
	return entry
}

// catch is needed because debug/dwarf is not hardened against damaged input.
func catch(err *error) {
	if problem := recover(); problem != nil {
		*err = fmt.Errorf("%v", problem)
	}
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

// within returns the indexes [from, to) of the sorted addresses in a range.
func within(addrs []uint64, span [2]uint64) (from, to int) {
	// The linker moves discarded code to 0, where it would cover live addresses.
	if span[0] == 0 || span[1] <= span[0] {
		return 0, 0
	}
	from, _ = slices.BinarySearch(addrs, span[0])
	to, _ = slices.BinarySearch(addrs, span[1])
	return from, to
}
