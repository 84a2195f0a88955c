package lines

import (
	"debug/dwarf"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

// slim returns a .debug_info in which the wanted units keep their offsets and
// each stretch between them has become one empty unit, with the ranges that are
// still real. debug/dwarf parses the abbreviations of every unit as it opens,
// which for libc's two thousand takes 40 ms. slim returns nil if it would save little.
func slim(info []byte, wanted map[uint64][]int) ([]byte, [][2]dwarf.Offset) {
	const fillerSize, longestLength = 11, 0xfffffff0
	var kept [][2]dwarf.Offset
	var end, keptBytes uint64
	for _, start := range slices.Sorted(maps.Keys(wanted)) {
		c := cursor.At(info, start)
		c.Bytes(uint64(c.U32()))
		isDamaged := c.Err() != nil || c.Pos() >= longestLength || start < end
		lacksRoomForFiller := start > end && start-end < fillerSize
		if isDamaged || lacksRoomForFiller {
			return nil, nil
		}
		end = c.Pos()
		keptBytes += end - start
		kept = append(kept, [2]dwarf.Offset{dwarf.Offset(start), dwarf.Offset(end)})
	}
	if len(kept) == 0 || keptBytes > uint64(len(info))/4 {
		return nil, nil
	}
	// The pages that are never written are never allocated.
	sparse := make([]byte, end)
	var filled dwarf.Offset
	for _, span := range kept {
		if span[0] > filled {
			header := binary.LittleEndian.AppendUint32(sparse[filled:filled], uint32(span[0]-filled-4))
			copy(header[4:fillerSize], []byte{4, 0, 0, 0, 0, 0, 8}) // version, abbreviations, address size
		}
		copy(sparse[span[0]:], info[span[0]:span[1]])
		filled = span[1]
	}
	return sparse, kept
}
