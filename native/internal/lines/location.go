package lines

import (
	"debug/dwarf"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/godwarf"
	"github.com/go-delve/delve/pkg/dwarf/loclist"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

// A Scope is a function, or a call that is inlined in one, as its unit describes it. Its methods panic on damage.
type Scope struct {
	Entry
	unit *unit
}

// Start returns where a function is entered, or 0. A function that is in several parts is entered at its first part.
func (s Scope) Start() uint64 {
	if spans := s.unit.ranges(s.Entry); len(spans) > 0 {
		return spans[0][0]
	}
	return 0
}

// Covers reports whether a block inside the scope holds an address. A block with no addresses of its own holds all.
func (s Scope) Covers(block Entry, addr uint64) bool {
	spans := s.unit.ranges(block)
	hasNoAddresses := len(spans) == 0 && block.Field(dwarf.AttrRanges) == nil
	return hasNoAddresses || slices.ContainsFunc(spans, func(span [2]uint64) bool { return span[0] <= addr && addr < span[1] })
}

// Expression returns the location that an attribute of an entry in the scope gives at an address. It is empty if
// there is none. understood is false if the list that would say so cannot be read.
func (s Scope) Expression(e Entry, attr dwarf.Attr, addr uint64) (expression []byte, understood bool) {
	owner, field := e.inherited(attr) // a static variable of an inlined function has its location in the origin
	if field == nil {
		return nil, true
	}
	if expression, single := field.Val.([]byte); single {
		return expression, true
	}
	list, offset := s.unit.locationList(owner, field)
	if list == nil || list.Empty() {
		return nil, false
	}
	addresses := godwarf.ParseAddr(s.unit.root.in.sections["addr"])
	addressesAt, _ := s.unit.root.Value(dwarf.AttrAddrBase).(int64)
	found, err := list.Find(offset, 0, s.unit.base(), addr, addresses.GetSubsection(uint64(addressesAt)))
	if found == nil {
		return nil, err == nil
	}
	return found.Instr, true
}

func (u *unit) locationList(owner Entry, field *dwarf.Field) (list loclist.Reader, offset int) {
	const pointerSize, listsHeader = 8, 12
	d := owner.in
	header := cursor.At(d.sections["info"], uint64(d.headerOf(owner.raw.Offset))+4)
	if header.U16() < 5 {
		at, _ := field.Val.(int64)
		return loclist.NewDwarf2Reader(d.section("loc"), pointerSize), int(at)
	}
	lists := d.section("loclists")
	switch at := field.Val.(type) {
	case int64:
		return loclist.NewDwarf5Reader(lists), int(at)
	case uint64: // an index into a table of offsets
		table, given := u.body.Value(dwarf.AttrLoclistsBase).(int64)
		if !given {
			table = listsHeader
		}
		if slot := cursor.At(lists, uint64(table)+4*at); slot.More() {
			return loclist.NewDwarf5Reader(lists), int(table) + int(slot.U32())
		}
	}
	return nil, 0
}

// section loads a section that only variables need.
func (d *debugInfo) section(name string) []byte {
	if _, loaded := d.sections[name]; !loaded && d.file != nil {
		d.sections[name], _ = d.file.Debug(name) // without it, locations are not understood
	}
	return d.sections[name]
}

// base is the address from which the unit's lists count.
func (u *unit) base() uint64 {
	base, _ := u.root.Value(dwarf.AttrLowpc).(uint64)
	return base
}

// ranges has to tell debug/dwarf the base of a split unit, which only the skeleton has.
func (u *unit) ranges(e Entry) [][2]uint64 {
	entry := e.raw
	if list := e.Field(dwarf.AttrRanges); list != nil && e.in != u.root.in {
		entry = &dwarf.Entry{Offset: entry.Offset, Tag: dwarf.TagCompileUnit, Field: []dwarf.Field{
			*list, {Attr: dwarf.AttrEntrypc, Val: u.base(), Class: dwarf.ClassAddress},
		}}
	}
	spans, _ := e.in.dataAt(entry.Offset).Ranges(entry)
	return spans
}
