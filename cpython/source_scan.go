package cpython

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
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
	// inString is set if a string runs into or out of the line.
	inString bool
	// formatted is set if the line has an f-string.
	formatted bool
	// whole is set if the line is a whole statement.
	whole bool
}

func isWordByte(b byte) bool {
	return b == '_' || b >= utf8.RuneSelf || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))
}

func wordsIn(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r < 0x80 && !isWordByte(byte(r)) })
}

// scanLine describes the last of some lines, the first of which begins a statement.
func scanLine(lines []string) *sourceLine {
	var s lineScanner
	for _, text := range lines {
		s.scan(text)
	}
	line := &s.line
	line.code = string(s.code)
	line.inString = line.inString || s.quote != ""
	line.whole = line.whole && s.isOutsideBrackets()
	line.words = wordsIn(line.code)
	return line
}

// A lineScanner follows strings and brackets from line to line.
type lineScanner struct {
	line sourceLine
	code []byte
	// quote is what will close the string that is open, if any.
	quote string
	// literalAt is where that string's text begins in the line, or -1 if it is no plain literal.
	literalAt int
	depth     int
	continued bool
}

// isOutsideBrackets is false after a backslash too, which also joins lines.
func (s *lineScanner) isOutsideBrackets() bool { return s.depth == 0 && !s.continued }

func (s *lineScanner) scan(text string) {
	opening := s.line.opening
	if s.isOutsideBrackets() && s.quote == "" {
		opening = text
	}
	s.line = sourceLine{text: text, opening: opening, inString: s.quote != "", whole: s.isOutsideBrackets()}
	s.code = s.code[:0]
	s.literalAt = -1
	for at := 0; at < len(text); {
		if s.quote != "" {
			at += s.stepInString(at)
		} else {
			at += s.stepInCode(at)
		}
	}
	s.continued = strings.HasSuffix(text, `\`)
	if len(s.quote) == 1 && !s.continued {
		s.quote = ""
		s.line.inString = true
	}
}

// stepInString returns how many bytes it has taken.
func (s *lineScanner) stepInString(at int) int {
	text := s.line.text
	if text[at] == '\\' {
		s.literalAt = -1
		return 2
	}
	if !strings.HasPrefix(text[at:], s.quote) {
		return 1
	}
	if s.literalAt >= 0 && s.literalAt < at {
		s.line.literals = append(s.line.literals, text[s.literalAt:at])
	}
	taken := len(s.quote)
	s.quote = ""
	return taken
}

// stepInCode returns how many bytes it has taken.
func (s *lineScanner) stepInCode(at int) int {
	rest := s.line.text[at:]
	switch rest[0] {
	case '#':
		return len(rest)
	case '"', '\'':
		s.openString(at)
		return len(s.quote)
	case '(', '[', '{':
		s.depth++
	case ')', ']', '}':
		s.depth--
	}
	s.code = append(s.code, rest[0])
	return 1
}

// openString puts one quote in the code, in place of the string's prefix.
func (s *lineScanner) openString(at int) {
	const longestPrefix = 3
	rest := s.line.text[at:]
	s.quote = rest[:1]
	if strings.HasPrefix(rest, `"""`) || strings.HasPrefix(rest, "'''") {
		s.quote = rest[:3]
	}
	tail := s.code[max(len(s.code)-longestPrefix, 0):]
	prefix := tail[len(bytes.TrimRight(tail, "rRbBuUfFtT")):]
	if before := len(s.code) - len(prefix) - 1; before >= 0 && isWordByte(s.code[before]) {
		prefix = nil // the end of a keyword
	}
	if bytes.ContainsAny(prefix, "fFtT") {
		s.line.formatted = true
	}
	s.literalAt = at + len(s.quote)
	if len(prefix) > 0 {
		s.literalAt = -1
	}
	s.code = append(s.code[:len(s.code)-len(prefix)], '"')
}
