package cpython

import (
	"sort"
)

// A lineStart says that from a byte offset on, the code belongs to a line, or to none if that is 0.
type lineStart struct{ offset, line int32 }

type lineStarts []lineStart

func (s *lineStarts) add(offset, line int) {
	if n := len(*s); n == 0 || (*s)[n-1].line != int32(line) {
		*s = append(*s, lineStart{int32(offset), int32(line)})
	}
}

func (s lineStarts) at(offset int) int {
	after := sort.Search(len(s), func(i int) bool { return int(s[i].offset) > offset })
	if after == 0 {
		return 0
	}
	return max(int(s[after-1].line), 0)
}

func decodeLines(format lineFormat, table []byte, firstLine int) lineStarts {
	switch format {
	case locations:
		return decodeLocations(table, firstLine)
	case lineRanges:
		return decodeLineRanges(table, firstLine)
	}
	return decodeLineSteps(table, firstLine, format == signedSteps)
}

// decodeLineSteps reads co_lnotab: pairs that advance the offset, then the line.
func decodeLineSteps(table []byte, line int, signed bool) (starts lineStarts) {
	offset := 0
	for starts.add(0, line); len(table) >= 2; table = table[2:] {
		offset += int(table[0])
		line += int(table[1])
		if signed && table[1] >= 0x80 {
			line -= 0x100
		}
		starts.add(offset, line)
	}
	return starts
}

// decodeLineRanges reads 3.10's table: pairs of a length and a change of line.
func decodeLineRanges(table []byte, line int) (starts lineStarts) {
	const noLine = -128
	offset := 0
	for ; len(table) >= 2; table = table[2:] {
		if change := int(int8(table[1])); change == noLine {
			starts.add(offset, 0)
		} else {
			line += change
			starts.add(offset, line)
		}
		offset += int(table[0])
	}
	starts.add(offset, 0)
	return starts
}

// decodeLocations reads the table of 3.11 and later. Only an entry's first byte
// has its top bit set, so the columns can be skipped unread.
func decodeLocations(table []byte, line int) (starts lineStarts) {
	const sameLine, twoLinesOn, noColumns, long, noLocation = 10, 12, 13, 14, 15
	offset := 0
	for i, first := range table {
		if first&0x80 == 0 {
			continue
		}
		form := int(first >> 3 & 15)
		switch {
		case form == noColumns || form == long:
			line += signedVarint(table[i+1:])
		case form > sameLine && form <= twoLinesOn:
			line += form - sameLine
		}
		if form == noLocation {
			starts.add(offset, 0)
		} else {
			starts.add(offset, line)
		}
		offset += 2 * (int(first&7) + 1)
	}
	starts.add(offset, 0)
	return starts
}

// signedVarint has six bits to a byte, and the sign in the lowest.
func signedVarint(data []byte) int {
	value := 0
	for i, b := range data[:min(len(data), 6)] {
		value |= int(b&63) << (6 * i)
		if b&64 == 0 {
			break
		}
	}
	if value&1 == 1 {
		return -(value >> 1)
	}
	return value >> 1
}
