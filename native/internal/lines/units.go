package lines

import (
	"debug/dwarf"
	"slices"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

// A unit is a compilation unit and the wanted addresses that lie in it.
type unit struct {
	// body is the root of the unit's entries. It differs from root only if the unit is split.
	root, body Entry
	addrs      []uint64
	indexes    []int // of addrs, in the caller's list
}

// findUnits trusts what .debug_aranges has listed. Not every compiler writes it, so for the
// addresses left over each unit's own ranges are asked.
func findUnits(d *debugInfo, data *dwarf.Data, listed map[uint64][]int, addrs []uint64) ([]*unit, error) {
	owners := make([]*dwarf.Entry, len(addrs))
	reader := data.Reader()
	for header, indexes := range listed {
		if root := rootAfter(reader, header); root != nil {
			for _, i := range indexes {
				owners[i] = root
			}
		}
	}
	var err error
	for reader.Seek(0); slices.Contains(owners, nil); reader.SkipChildren() {
		var root *dwarf.Entry
		root, err = reader.Next()
		if root == nil || root.Tag == 0 {
			break
		}
		spans, _ := data.Ranges(root)
		for _, span := range spans {
			for i, to := within(addrs, span); i < to; i++ {
				if owners[i] == nil {
					owners[i] = root
				}
			}
		}
	}
	return groupByUnit(d, owners, addrs), err
}

func groupByUnit(d *debugInfo, owners []*dwarf.Entry, addrs []uint64) []*unit {
	var units []*unit
	byOffset := map[dwarf.Offset]*unit{}
	for i, root := range owners {
		if root == nil {
			continue
		}
		u := byOffset[root.Offset]
		if u == nil {
			u = &unit{root: Entry{root, d}, body: Entry{root, d}}
			byOffset[root.Offset] = u
			units = append(units, u)
		}
		u.addrs = append(u.addrs, addrs[i])
		u.indexes = append(u.indexes, i)
	}
	return units
}

// rootAfter returns the first entry of the unit whose header is at an offset.
// The reader refuses offsets inside a header, which is 11 bytes long up to DWARF 4,
// 12 in 5, and 20 in a unit that is split.
func rootAfter(reader *dwarf.Reader, header uint64) *dwarf.Entry {
	tags := []dwarf.Tag{dwarf.TagCompileUnit, dwarf.TagPartialUnit, dwarf.TagSkeletonUnit}
	for _, size := range []uint64{11, 12, 20} {
		reader.Seek(dwarf.Offset(header + size))
		if root, err := reader.Next(); err == nil && root != nil && slices.Contains(tags, root.Tag) {
			return root
		}
	}
	return nil
}

// unitsByAranges maps the offset of a unit's header to the indexes of its addresses.
func unitsByAranges(aranges []byte, addrs []uint64) map[uint64][]int {
	units := map[uint64][]int{}
	claimed := make([]bool, len(addrs))
	for c := cursor.At(aranges, 0); c.More(); {
		set := c.Sub(uint64(c.U32()))
		_ = set.U16() // version
		header := uint64(set.U32())
		addressSize := set.U8()
		_ = set.U8()  // size of a segment selector
		_ = set.U32() // padding
		for addressSize == 8 && set.More() {
			start := set.U64()
			size := set.U64()
			for i, to := within(addrs, [2]uint64{start, start + size}); i < to; i++ {
				if !claimed[i] {
					claimed[i] = true
					units[header] = append(units[header], i)
				}
			}
		}
	}
	return units
}
