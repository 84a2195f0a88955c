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
	data, aranges, err := load(f)
	if err != nil {
		return found, err
	}
	units, err := findUnits(data, aranges, addrs)
	for _, u := range units {
		err = errors.Join(err, u.resolve(data, found))
	}
	return found, err
}

// catch is needed because debug/dwarf is not hardened against damaged input.
func catch(err *error) {
	if problem := recover(); problem != nil {
		*err = fmt.Errorf("%v", problem)
	}
}

func load(f *elfmap.File) (data *dwarf.Data, aranges []byte, err error) {
	names := [...]string{"info", "abbrev", "line", "ranges", "str", "aranges", "addr", "line_str", "str_offsets", "rnglists"}
	const firstOfDWARF5 = 6
	var sections [len(names)][]byte
	var errs [len(names)]error
	var inflating sync.WaitGroup
	for i, name := range names {
		inflating.Go(func() {
			debug.SetPanicOnFault(true)
			defer catch(&errs[i])
			sections[i], errs[i] = f.Debug(name)
		})
	}
	inflating.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, nil, err
	}
	if data, err = dwarf.New(sections[1], nil, nil, sections[0], sections[2], nil, sections[3], sections[4]); err != nil {
		return nil, nil, err
	}
	for i := firstOfDWARF5; i < len(names); i++ {
		if err := data.AddSection(".debug_"+names[i], sections[i]); err != nil {
			return nil, nil, err
		}
	}
	return data, sections[5], nil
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
