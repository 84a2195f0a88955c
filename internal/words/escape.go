package words

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsUnsafe is true of the characters that could move a terminal's cursor, or reorder or break a line, and of the two
// more that XML forbids.
func IsUnsafe(r rune) bool {
	const del = 0x7f
	const lastControl = 0x9f
	if r < del {
		return r < ' '
	}
	breaksLine := r == '\u2028' || r == '\u2029'
	forbiddenInXML := r == '\ufffe' || r == '\uffff'
	return r <= lastControl || breaksLine || forbiddenInXML || unicode.Is(unicode.Bidi_Control, r)
}

// Escape makes a target's text safe for a terminal, by writing unsafe characters and invalid bytes as Python would.
func Escape(text string) string {
	if isPrintableASCII(text) {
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

func isPrintableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// Quote escapes a target's name, and puts it in double quotes.
func Quote(name string) string { return `"` + Escape(name) + `"` }
