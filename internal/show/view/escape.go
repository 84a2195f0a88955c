package view

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsUnsafe is true of the characters that could move a terminal's cursor, or reorder or break its
// line, and of the two more that XML forbids.
func IsUnsafe(r rune) bool {
	return r < ' ' || r >= 0x7f && (r <= 0x9f || r == '\u2028' || r == '\u2029' || r == '\ufffe' || r == '\uffff' ||
		unicode.Is(unicode.Bidi_Control, r))
}

// Escape makes a target's text safe for a terminal.
func Escape(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return IsUnsafe(r) || r == utf8.RuneError }) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\n':
			safe.WriteString(`\n`)
		case r == '\t':
			safe.WriteString(`\t`)
		case size == 1 && (r == utf8.RuneError || IsUnsafe(r)):
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case IsUnsafe(r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}
