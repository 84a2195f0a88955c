package redact

import "strings"

// wordBreak joins the words of a command line into one text. No word can have it.
const wordBreak = "\x00"

// A scanner goes once through a text, name by name, and looks at what follows each.
type scanner struct {
	text string
	// isCode is set for a line of source, where only a literal is a secret, and "token=token" is none.
	isCode bool
	// literals says of each byte of code whether it is in a string. It is filled when first needed.
	literals []bool
	// program is the last program named that takes a password after an option of its own.
	program *program
	found   []span
	// lookedAhead counts the bytes of the values that were measured, whether or not they proved to be secrets.
	lookedAhead int
}

// findShapes returns the secrets that a text gives away by itself.
func findShapes(text string, isCode bool) []span {
	s := scanner{text: text, isCode: isCode}
	for at := 0; at < len(text); {
		// Values that lie inside each other without end would take quadratic time, and no real text has them.
		const mostPasses = 16
		if s.lookedAhead > mostPasses*len(text) {
			s.add(at, len(text))
			break
		}
		if !isNameByte(text[at]) {
			at = s.passPunctuation(at)
			continue
		}
		end := skip(text, at, isNameByte)
		foundBefore := len(s.found)
		s.examine(at, end)
		if len(s.found) > foundBefore {
			end = max(end, s.found[len(s.found)-1].end)
		}
		at = end
	}
	return s.found
}

// passPunctuation returns where the next name could start.
func (s *scanner) passPunctuation(at int) int {
	switch s.text[at] {
	case '\n':
		s.program = nil
	case ';', '|':
		endsCommand := isOneOf(s.byteAt(at+1), " \n|")
		if endsCommand {
			s.program = nil
		}
	case '\\':
		if isOneOf(s.byteAt(at+1), "nrt") {
			return at + len(`\n`)
		}
	}
	return at + 1
}

// byteAt gives 0 outside the text, so that the text's ends look like the ends of a command's word.
func (s *scanner) byteAt(at int) byte {
	if at < 0 || at >= len(s.text) {
		return 0
	}
	return s.text[at]
}

func (s *scanner) add(start, end int) {
	if start < end {
		s.found = append(s.found, span{start: start, end: end})
	}
}

// examine looks at the name from start to end.
func (s *scanner) examine(start, end int) {
	name := s.text[start:end]
	rest := s.text[end:]
	switch {
	case isKnownToken(name):
		s.add(start, end)
	case strings.HasPrefix(rest, "://"):
		s.scanURL(name, end+len("://"))
	case name == "-----BEGIN":
		s.scanPrivateKey(end)
	case name == "hooks.slack.com" && strings.HasPrefix(rest, "/services/"):
		s.add(end+len("/services/"), s.endOfBareValue(end))
	case name == "api.telegram.org" && strings.HasPrefix(rest, "/bot"):
		token := end + len("/bot")
		s.add(token, s.endOfURLPart(token, len(s.text), "/"))
	case s.byteAt(start-1) == '<' && strings.HasPrefix(rest, ">"):
		s.scanElement(name, end+1)
	case (name == "Bearer" || name == "bearer") && strings.HasPrefix(rest, " "):
		s.scanBearer(end + 1)
	case s.scanProgramOption(start, end):
	case s.scanNamedValue(start, end):
	case strings.HasPrefix(rest, ":"):
		s.scanBareLogin(name, end+1)
	default:
		if named := programNamed(name); named != nil {
			s.program = named
		}
	}
}

func (s *scanner) scanBearer(start int) {
	const shortest = 8
	end := s.endOfBareValue(start)
	token := s.text[start:end]
	if len(token) >= shortest && isAlphanumeric(token[0]) && !isPlain(token) {
		s.add(start, end)
	}
}

// scanPrivateKey masks the body of a PEM block, or all that is left of a block that was cut short.
func (s *scanner) scanPrivateKey(at int) {
	const longestLabel = 40
	const label = "PRIVATE KEY-----"
	index := strings.Index(s.text[at:min(at+longestLabel, len(s.text))], label)
	if index < 0 {
		return
	}
	start := at + index + len(label)
	end := start
	for s.byteAt(end) != 0 && !isQuote(s.text[end]) && !strings.HasPrefix(s.text[end:], "-----") {
		end++
	}
	s.add(start, end)
}

// inLiteral reports whether a byte of code is inside a string, whose closing quote counts as inside.
func (s *scanner) inLiteral(at int) bool {
	if s.literals == nil {
		s.literals = literalsOf(s.text)
	}
	return at < len(s.literals) && s.literals[at]
}

// inBareCode is true in a line of source, outside its strings and comments. No secret can begin there.
func (s *scanner) inBareCode(at int) bool { return s.isCode && !s.inLiteral(at) }

// literalsOf counts a comment as a string, since both hold free text.
func literalsOf(code string) []bool {
	inside := make([]bool, len(code))
	var closer byte
	escaped := false
	for i := range len(code) {
		c := code[i]
		inside[i] = closer != 0
		switch {
		case escaped:
			escaped = false
		case closer != 0 && c == '\\':
			escaped = true
		case closer == 0 && isQuote(c):
			closer = c
		case closer == 0 && c == '#':
			closer = '\n'
		case c == closer:
			closer = 0
		}
	}
	return inside
}
