package cpython

import (
	"unicode/utf8"

	"github.com/pystackx/pystackx/native"
)

const (
	// maxText is in characters. A longer string is cut, and ends in an ellipsis.
	maxText = 4096
	// absurdLength is beyond any real string, and so shows damage.
	absurdLength = 1 << 32
)

// text reads a str as UTF-8.
func (v *view) text(object native.Addr) string {
	data, length, width := v.textData(object)
	raw := v.bytes(data, min(length, maxText)*max(width, 1))
	text := decodeText(raw, width)
	if length > maxText {
		text += "…"
	}
	return text
}

// textIs is cheaper than text when the lengths differ, as most do.
func (v *view) textIs(object native.Addr, want string) bool {
	length := v.Str.Length
	if v.Version.Major == 2 {
		length = v.Object.Size
	}
	return v.pointer(object, length) == native.Addr(len(want)) && v.isText(object) && v.text(object) == want
}

func (v *view) isText(object native.Addr) bool {
	if v.Version.Major == 2 {
		return v.isA(object, bytesFlag)
	}
	return v.isA(object, strFlag)
}

// textData returns a width of 0 for bytes that need no decoding.
func (v *view) textData(object native.Addr) (data native.Addr, length, width int) {
	if !v.isText(object) {
		v.failf("the object at %v is not a string", object)
		return 0, 0, 0
	}
	if v.Version.Major == 2 {
		return object.Add(v.Object.BytesData), v.count(object, v.Object.Size, absurdLength), 0
	}
	bits := func(position int) int { return v.uint8(object, position/8) >> (position % 8) }
	length = v.count(object, v.Str.Length, absurdLength)
	width = bits(v.Str.KindBit) & 7
	switch {
	case width != 1 && width != 2 && width != 4:
		v.failf("the string at %v has characters of %d bytes", object, width)
		return 0, 0, 0
	case bits(v.Str.CompactBit)&1 == 0:
		return v.pointer(object, v.Str.DataPointer), length, width
	case bits(v.Str.ASCIIBit)&1 == 1:
		return object.Add(v.Str.ASCIIData), length, 0
	}
	return object.Add(v.Str.CompactData), length, width
}

func decodeText(raw []byte, width int) string {
	if width == 0 {
		return string(raw)
	}
	text := make([]byte, 0, len(raw))
	for _, r := range codePoints(raw, width) {
		// Python keeps the undecodable bytes of a file name as these surrogates.
		if r >= 0xdc80 && r <= 0xdcff {
			text = append(text, byte(r))
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return string(text)
}
