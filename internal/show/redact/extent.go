package redact

import "strings"

// This file says where a value begins and ends: in a command's word, in quotes, or bare.

func isBackslash(c byte) bool { return c == '\\' }

// nextArgument returns the start of the argument after the argument that ends at end. The two may be words of a
// command, words of a line, or strings in a list.
func (s *scanner) nextArgument(end int) (start int, found bool) {
	switch c := s.byteAt(end); {
	case c == 0:
		return end + 1, end < len(s.text)
	case isSpace(c):
		start = skip(s.text, end, isSpace)
		return start, s.byteAt(start) != '='
	case isQuote(c) && s.byteAt(end+1) == ',':
		start = skip(s.text, end+2, isSpace)
		return start, s.opensString(start)
	}
	return 0, false
}

// argumentAt returns the value that begins at start, and belongs to the name that begins at name.
func (s *scanner) argumentAt(start, name int) span {
	if value, isWord := s.commandWordAt(start, name); isWord {
		return value
	}
	if value, isQuoted := s.quotedAt(start); isQuoted {
		return value
	}
	// In '--password=a b' the quotes are around the option and its value.
	isQuotedOption := isQuote(s.byteAt(name-1)) && s.text[name] == '-'
	if isQuotedOption && !isSpace(s.text[start-1]) {
		return span{start: start, end: s.endOfString(start, s.text[name-1:name])}
	}
	return span{start: start, end: s.endOfBareValue(start)}
}

// commandWordAt finds a value that is a word of a command, or all the rest of a word. Such a value may have any characters.
func (s *scanner) commandWordAt(start, name int) (value span, found bool) {
	beginsWord := s.text[start-1] == 0
	nameBeginsWord := name > 0 && s.text[name-1] == 0 && !isSpace(s.text[start-1])
	if !beginsWord && !nameBeginsWord {
		return span{}, false
	}
	end := skip(s.text, start, func(c byte) bool { return c != 0 })
	s.lookedAhead += end - start
	isScript := hasAnySuffix(s.text[:name], "-c\x00", "-ec\x00", "-lc\x00", "-xc\x00")
	isList := s.text[name] != '-' && strings.Contains(strings.TrimRight(s.text[start:end], "="), "=")
	return span{start: start, end: end}, beginsWord || !isScript && !isList
}

// openingAt returns the quote that begins a string at start, with its backslashes if it is inside another string,
// and the index after it.
func (s *scanner) openingAt(start int) (quote string, after int) {
	const longestPrefix = len("rb")
	at := start
	for at < start+longestPrefix && isOneOf(s.byteAt(at), "bBrRuUfF") {
		at++
	}
	mark := skip(s.text, at, isBackslash)
	if !isQuote(s.byteAt(mark)) {
		return "", start
	}
	if hasAnyPrefix(s.text[at:], `"""`, `'''`) {
		return s.text[at : at+3], at + 3
	}
	return s.text[at : mark+1], mark + 1
}

func (s *scanner) opensString(start int) bool {
	quote, _ := s.openingAt(start)
	return quote != ""
}

// quotedAt returns the inside of a string that begins at start. It is empty if the quote there ends the string that
// has the name, as in input("Password: ").
func (s *scanner) quotedAt(start int) (inside span, found bool) {
	quote, after := s.openingAt(start)
	if quote == "" {
		return span{}, false
	}
	isBreak := func(c byte) bool { return c <= ' ' || isOneOf(c, ",)]}") }
	breaksFollow := isBreak(s.byteAt(after)) && isBreak(s.byteAt(after+1))
	closes := breaksFollow || strings.HasPrefix(s.text[after:], " +")
	if s.isCode && len(quote) == 1 {
		closes = s.inLiteral(after-1) && !s.inLiteral(after)
	}
	if closes {
		return span{start: after, end: after}, true
	}
	return span{start: after, end: s.endOfString(after, quote)}, true
}

// endOfString returns the index of the closing quote or, if the string was cut short, the end of its line.
func (s *scanner) endOfString(start int, quote string) int {
	at := start
	for s.byteAt(at) != 0 && s.text[at] != '\n' && !strings.HasPrefix(s.text[at:], quote) {
		if s.text[at] == '\\' && s.byteAt(at+1) != 0 {
			at++
		}
		at++
	}
	s.lookedAhead += at - start
	return at
}

// endsString is true at a quote or an escaped line break, but not at an apostrophe inside a word.
func (s *scanner) endsString(at int) bool {
	if s.text[at] == '\\' {
		next := s.byteAt(at + 1)
		isEscapedQuote := isQuote(next) && !isAlphanumeric(s.byteAt(at+2))
		isLineBreak := isOneOf(next, "nr") && s.byteAt(at-1) != '\\'
		return isEscapedQuote || isLineBreak
	}
	return isQuote(s.text[at]) && !isAlphanumeric(s.byteAt(at+1))
}

func (s *scanner) continuesWord(at int) bool { return s.byteAt(at) > ' ' && !s.endsString(at) }

func (s *scanner) endOfWord(at int) int {
	for s.continuesWord(at) {
		at++
	}
	return at
}

// endOfBareValue allows for punctuation in a password: a value ends only with its word, or where another setting begins.
func (s *scanner) endOfBareValue(start int) int {
	end := start
	for s.continuesWord(end) && !s.startsSetting(end) {
		end++
	}
	s.lookedAhead += end - start
	closers := ",;)]}"
	if hasAnyPrefix(s.text[start:], "{", "${") {
		closers = ",;)]"
	}
	return start + len(strings.TrimRight(s.text[start:end], closers))
}

// startsSetting is true at the "&" of "&user=", the ";" of ";User Id=", and the comma before a key in JSON.
func (s *scanner) startsSetting(at int) bool {
	if !isOneOf(s.text[at], "&;,") {
		return false
	}
	if s.text[at] == ',' && s.opensString(at+1) {
		return true
	}
	end := skip(s.text, at+1, isNameByte)
	if s.text[at] == ';' && s.byteAt(end) == ' ' {
		end = skip(s.text, end+1, isLetter)
	}
	return end > at+1 && s.byteAt(end) == '='
}
