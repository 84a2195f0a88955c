package cpython

import (
	"iter"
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
	starts.add(0, line)
	for ; len(table) >= 2; table = table[2:] {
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
	offset := 0
	for i, first := range table {
		if first&0x80 == 0 {
			continue
		}
		form := int(first >> 3 & 15)
		line += lineChange(form, table[i+1:])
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

// columnsOn yields the byte columns of the instructions that begin and end on a line, from the table of 3.11 and later.
func columnsOn(table []byte, firstLine, wanted int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for at := range positions(table, firstLine) {
			if at.line == wanted && !yield(at.start, at.end) {
				return
			}
		}
	}
}

// A span is the source of the instructions before an offset. Its columns are 0 if it has none, or several lines.
type span struct{ before, line, start, end int }

// positions is decodeLocations with the columns.
func positions(table []byte, line int) iter.Seq[span] {
	return func(yield func(span) bool) {
		offset := 0
		for i, first := range table {
			if first&0x80 == 0 {
				continue
			}
			form := int(first >> 3 & 15)
			rest := table[i+1:]
			line += lineChange(form, rest)
			offset += 2 * (int(first&7) + 1)
			start, end := columns(form, rest)
			if !yield(span{offset, line, start, end}) {
				return
			}
		}
	}
}

// The forms of an entry in the table of 3.11 and later. Those below sameLine are short, and stay on their line.
const (
	sameLine   = 10
	twoLinesOn = 12
	noColumns  = 13
	longForm   = 14
	noLocation = 15
)

// lineChange and columns take what follows an entry's first byte.
func lineChange(form int, rest []byte) int {
	switch {
	case form == noColumns || form == longForm:
		return signedVarint(rest)
	case form > sameLine && form <= twoLinesOn:
		return form - sameLine
	}
	return 0
}

func columns(form int, rest []byte) (start, end int) {
	switch {
	case form < sameLine && len(rest) > 0:
		start = form<<3 | int(rest[0]>>4&7)
		return start, start + int(rest[0]&15)
	case form >= sameLine && form <= twoLinesOn && len(rest) > 1:
		return int(rest[0]), int(rest[1])
	case form == longForm:
		_, rest = varint(rest) // the change of line
		moreLines, rest := varint(rest)
		if moreLines == 0 {
			start, rest = varint(rest)
			end, _ = varint(rest)
			return start - 1, end - 1
		}
	}
	return 0, 0
}

// varint has six bits to a byte, low bits first.
func varint(data []byte) (value int, rest []byte) {
	const longest = 6
	rest = data
	for i, b := range data[:min(len(data), longest)] {
		value |= int(b&63) << (6 * i)
		rest = rest[1:]
		if b&64 == 0 {
			break
		}
	}
	return value, rest
}

// signedVarint has the sign in its lowest bit.
func signedVarint(data []byte) int {
	value, _ := varint(data)
	if value&1 == 1 {
		return -(value >> 1)
	}
	return value >> 1
}
