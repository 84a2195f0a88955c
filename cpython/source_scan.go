package cpython

import (
	"iter"
	"strings"
)

// A sourceLine is one line of Python, split just enough to be compared with code.
type sourceLine struct {
	// code is the text without its comment, and with a quote for each string.
	text, code string
	words      []string
	// opening is the line on which its statement begins.
	opening string
	// literals are the strings that have no prefix and no escape.
	literals []string
	// inString is set if a string runs into or out of it, formatted if it has an f-string, and whole if it is a statement.
	inString, formatted, whole bool
}

func isWordByte(b byte) bool {
	return b == '_' || b >= 0x80 || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

func wordsIn(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r < 0x80 && !isWordByte(byte(r)) })
}

// scanLine describes the last of some lines, the first of which begins a statement.
func scanLine(lines []string) *sourceLine {
	var l sourceLine
	var code []byte
	quote := ""
	depth := 0
	continued := false
	for _, text := range lines {
		if depth == 0 && !continued && quote == "" {
			l.opening = text
		}
		l = sourceLine{text: text, opening: l.opening, inString: quote != "", whole: depth == 0 && !continued}
		code = code[:0]
		opened := -1
		for i := 0; i < len(text); i++ {
			switch b := text[i]; {
			case quote != "" && b == '\\':
				i = i + 1
				opened = -1
			case quote != "" && b == quote[0] && strings.HasPrefix(text[i:], quote):
				if opened >= 0 && opened < i {
					l.literals = append(l.literals, text[opened:i])
				}
				i = i + len(quote) - 1
				quote = ""
			case quote != "":
			case b == '#':
				i = len(text)
			case b == '"' || b == '\'':
				quote = text[i : i+1]
				if i+2 < len(text) && text[i+1] == b && text[i+2] == b {
					quote = text[i : i+3]
				}
				prefix := code[len(strings.TrimRight(string(code[max(len(code)-3, 0):]), "rRbBuUfFtT"))+max(len(code)-3, 0):]
				if len(prefix) < len(code) && isWordByte(code[len(code)-len(prefix)-1]) {
					prefix = nil // the end of a keyword
				}
				l.formatted = l.formatted || strings.ContainsAny(string(prefix), "fFtT")
				i, opened = i+len(quote)-1, i+len(quote)
				if len(prefix) > 0 {
					opened = -1
				}
				code = append(code[:len(code)-len(prefix)], '"')
			default:
				code = append(code, b)
				switch b {
				case '(', '[', '{':
					depth++
				case ')', ']', '}':
					depth--
				}
			}
		}
		continued = strings.HasSuffix(text, `\`)
		if len(quote) == 1 && !continued {
			quote = ""
			l.inString = true
		}
	}
	l.code = string(code)
	l.inString = l.inString || quote != ""
	l.whole = l.whole && depth == 0 && !continued
	l.words = wordsIn(l.code)
	return &l
}

// columnsOn yields the byte columns of the instructions that begin and end on a line, from the table of 3.11 and later.
func columnsOn(table []byte, line, wanted int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for at := range positions(table, line) {
			if at.line == wanted && !yield(at.start, at.end) {
				return
			}
		}
	}
}

// A span is the source of the instructions before an offset. Its columns are 0 if it has none, or several lines.
type span struct{ before, line, start, end int }

func positions(table []byte, line int) iter.Seq[span] {
	const sameLine, twoLinesOn, noColumns, long = 10, 12, 13, 14
	return func(yield func(span) bool) {
		offset := 0
		for i, first := range table {
			if first&0x80 == 0 {
				continue
			}
			rest := table[i+1:]
			start := 0
			end := 0
			next := func() (value int) {
				for shift, more := 0, true; more && len(rest) > 0 && shift < 36; shift, rest = shift+6, rest[1:] {
					value = value | int(rest[0]&63)<<shift
					more = rest[0]&64 != 0
				}
				return value
			}
			switch form := int(first >> 3 & 15); {
			case form < sameLine && len(rest) > 0:
				start = form<<3 | int(rest[0]>>4&7)
				end = start + int(rest[0]&15)
			case form >= sameLine && form <= twoLinesOn && len(rest) > 1:
				line = line + form - sameLine
				start = int(rest[0])
				end = int(rest[1])
			case form == noColumns:
				line += signedVarint(rest)
			case form == long:
				line += signedVarint(rest)
				if _, moreLines := next(), next(); moreLines == 0 {
					start = next() - 1
					end = next() - 1
				}
			}
			offset += 2 * (int(first&7) + 1)
			if !yield(span{offset, line, start, end}) {
				return
			}
		}
	}
}
