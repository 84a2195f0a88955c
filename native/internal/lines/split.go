package lines

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"fmt"

	"github.com/pystackx/pystackx/native/internal/cursor"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// With split DWARF a unit is only a skeleton. Its entries are in a .dwo file of their own, or packed with others in a
// .dwp. DWARF 5 describes both; GNU's extension to DWARF 4 has other numbers for the same things.
const (
	attrGNUDwoName    = dwarf.Attr(0x2130)
	attrGNUDwoID      = dwarf.Attr(0x2131)
	attrGNURangesBase = dwarf.Attr(0x2132)
	attrGNUAddrBase   = dwarf.Attr(0x2133)
)

// splitName returns the file that has a skeleton's entries. It is empty for any other unit.
func splitName(root Entry) string {
	name, _ := cmp.Or(root.Value(dwarf.AttrDwoName), root.Value(attrGNUDwoName)).(string)
	return name
}

// openSplit returns the root of the unit that a skeleton stands for.
func openSplit(skeleton Entry, companions Companions) (Entry, error) {
	name := splitName(skeleton)
	dir, _ := skeleton.Value(dwarf.AttrCompDir).(string)
	id := unitID(skeleton)
	for file := range companions.Split(dir, name) {
		sections := splitSections(file, id)
		if len(sections["info"]) == 0 {
			continue
		}
		adaptSplit(sections, skeleton)
		d := newDebugInfo(sections, nil)
		for _, start := range d.unitStarts() {
			if root := d.rootOf(start); root.Tag() == dwarf.TagCompileUnit && unitID(root) == id {
				return root, nil
			}
		}
	}
	return Entry{}, fmt.Errorf("%w: %s", ErrCompanionMissing, name)
}

// unitID ties a skeleton to the unit of the same compilation.
func unitID(root Entry) uint64 {
	if id, ok := root.Value(attrGNUDwoID).(int64); ok {
		return uint64(id)
	}
	id := cursor.At(root.in.sections["info"], uint64(root.raw.Offset)-8) // the header ends with the id
	return id.U64()
}

// splitSections returns the sections of a .dwo file, or one unit's share of the sections of a .dwp.
func splitSections(file *elfmap.File, id uint64) map[string][]byte {
	sections := map[string][]byte{}
	for _, name := range []string{"info", "abbrev", "str", "str_offsets", "loclists", "rnglists"} {
		sections[name], _ = file.Debug(name + ".dwo") // what is damaged is missed later
	}
	index, _ := file.Debug("cu_index")
	if index == nil {
		return sections
	}
	c := cursor.At(index, 0)
	version := c.U32()
	columns := uint64(c.U32())
	units := uint64(c.U32())
	slots := uint64(c.U32())
	ids := c.Sub(8 * slots)
	rows := c.Sub(4 * slots)
	kinds := c.Sub(4 * columns)
	offsets := c.Bytes(4 * columns * units)
	sizes := c.Bytes(4 * columns * units)
	names := map[uint32]string{1: "info", 3: "abbrev", 6: "str_offsets"}
	if version == 5 {
		names[5] = "loclists"
		names[8] = "rnglists"
	}
	for ids.More() {
		found := ids.U64()
		row := uint64(rows.U32())
		if found == id && row > 0 {
			offset := cursor.At(offsets, 4*columns*(row-1))
			size := cursor.At(sizes, 4*columns*(row-1))
			for kinds.More() {
				name := names[kinds.U32()]
				share := cursor.At(sections[name], uint64(offset.U32()))
				sections[name] = share.Bytes(uint64(size.U32()))
			}
			return sections
		}
	}
	return nil
}

// adaptSplit makes each table begin where the unit's indexes count from. debug/dwarf would look for that in
// attributes which a split unit does not have.
func adaptSplit(sections map[string][]byte, skeleton Entry) {
	const stringsHeader, listsHeader = 8, 12
	from := func(data []byte, start any) []byte {
		offset, _ := start.(int64)
		c := cursor.At(data, uint64(offset))
		return c.Rest()
	}
	main := skeleton.in.sections
	sections["addr"] = from(main["addr"], cmp.Or(skeleton.Value(dwarf.AttrAddrBase), skeleton.Value(attrGNUAddrBase)))
	if skeleton.Field(attrGNUDwoID) != nil {
		sections["ranges"] = from(main["ranges"], skeleton.Value(attrGNURangesBase))
		sections["abbrev"] = withStandardForms(sections["abbrev"])
		return
	}
	sections["str_offsets"] = from(sections["str_offsets"], int64(stringsHeader))
	sections["rnglists"] = from(sections["rnglists"], int64(listsHeader))
}

// withStandardForms replaces GNU's two indexed forms with DWARF 5's, each padded to the same two bytes.
func withStandardForms(abbreviations []byte) []byte {
	const gnuAddress, gnuString, addrx, strx, implicitConstant = 0x1f01, 0x1f02, 0x1b, 0x1a, 0x21
	patched := bytes.Clone(abbreviations)
	for c := cursor.At(abbreviations, 0); c.More(); {
		if code := c.ULEB(); code == 0 {
			continue
		}
		_ = c.ULEB() // the tag
		_ = c.U8()   // whether the entry has children
		for c.More() {
			attr := c.ULEB()
			at := c.Pos()
			form := c.ULEB()
			switch form {
			case gnuAddress:
				copy(patched[at:], []byte{addrx | 0x80, 0})
			case gnuString:
				copy(patched[at:], []byte{strx | 0x80, 0})
			case implicitConstant:
				c.SLEB()
			}
			if attr == 0 && form == 0 {
				break
			}
		}
	}
	return patched
}
