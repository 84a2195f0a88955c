// Package lines finds source positions and inlined calls in DWARF 2 to 5. It
// parses only the compilation units that hold the addresses asked for. It opens no file itself, and asks [Companions]
// for any other file that it needs. Begin reading at [Resolve].
package lines

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/pystackx/pystackx/native/internal/cursor"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// A Position is a line of a function.
type Position struct {
	// Function is the linkage name if there is one, and may be empty. Otherwise Enclosing has the namespaces, classes
	// and functions around it, outermost first.
	Function  string
	Enclosing []string
	File      string
	Line      int
	// NoReturn is set if the function is declared never to return.
	NoReturn bool
	Scope    Scope
}

// Companions finds the other files that hold parts of a file's DWARF.
type Companions interface {
	// Shared returns the file with that build id, to which dwz has moved what several files had in common, or nil.
	Shared(name string, buildID []byte) *elfmap.File
	// Split yields the files that may have the entries of a unit which was compiled in dir.
	Split(dir, name string) iter.Seq[*elfmap.File]
}

// ErrCompanionMissing is for DWARF that is sound, but not all there.
var ErrCompanionMissing = errors.New("a part of its DWARF was not found")

// Resolve returns, for each of the sorted addresses, the function that holds it
// followed by the calls inlined into it, outermost first. With an error it
// returns whatever was resolved before the damage.
func Resolve(f *elfmap.File, companions Companions, addrs []uint64) (found [][]Position, err error) {
	found = make([][]Position, len(addrs))
	defer catch(&err)
	sections, err := load(f)
	if err != nil {
		return found, err
	}
	d := newDebugInfo(sections, f)
	var sharedErr error
	d.shared = sync.OnceValue(func() (shared *debugInfo) {
		shared, sharedErr = openShared(f, companions)
		return shared
	})
	listed := unitsByAranges(sections["aranges"], addrs)
	data, err := d.open(listed, len(addrs))
	if err != nil {
		return found, err
	}
	units, err := findUnits(d, data, listed, addrs)
	for _, u := range units {
		err = cmp.Or(u.resolve(companions, found), err)
	}
	return found, cmp.Or(err, sharedErr)
}

func openShared(f *elfmap.File, companions Companions) (*debugInfo, error) {
	link := cursor.At(f.Named(".gnu_debugaltlink"), 0)
	name := string(link.CString())
	id := link.Rest()
	if len(id) == 0 {
		return nil, nil
	}
	file := companions.Shared(name, id)
	if file == nil {
		return nil, fmt.Errorf("%w: %s", ErrCompanionMissing, name)
	}
	sections, err := load(file)
	return newDebugInfo(sections, file), err
}

// catch is needed because debug/dwarf is not hardened against damaged input.
func catch(err *error) {
	if problem := recover(); problem != nil {
		*err = fmt.Errorf("%v", problem)
	}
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
