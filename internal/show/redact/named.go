package redact

import "strings"

// This file finds a value by the name before it: "--token x", "password=x", "'secret': 'x'" and "Cookie: x".

// A separator is what comes between a name and its value.
type separator int

const (
	noSeparator separator = iota
	// nextWord is for an option, and for a pair such as ("Cookie", "x").
	nextWord
	equals
	colon
	comparison
)

// scanNamedValue reports whether the name from start to end is followed by its secret.
func (s *scanner) scanNamedValue(start, end int) bool {
	name := s.text[start:end]
	how, at := s.separatorAfter(start, end)
	if how == noSeparator {
		return false
	}
	level := secrecyOf(name)
	if name[0] == '-' || isOneOf(s.byteAt(start-1), "?&") {
		level = secrecyOfSetting(name)
	}
	if level == ordinary {
		return false
	}
	// A parser compares its tokens with all sorts of words.
	if how == comparison && level != certain {
		level = possible
	}
	isAuth := strings.HasSuffix(strings.ToLower(name), "auth")
	foundBefore := len(s.found)
	word, isWord := s.commandWordAt(at, start)
	value, isQuoted := s.quotedAt(at)
	switch {
	case isWord:
		if how != nextWord || !isOption(s.text[word.start:word.end]) {
			s.addValue(word, level, isAuth)
		}
	case isOneOf(s.byteAt(at), "([") && s.opensString(at+1):
		if isAuth {
			level = likely
		}
		s.scanSequence(at+1, level)
	case isQuoted:
		s.addValue(value, level, isAuth)
	case s.inBareCode(at), how == comparison: // what follows is an expression
	case hasAnySuffix(strings.ToLower(name), "authorization", "cookie") && how == colon:
		s.scanHeader(at)
	default:
		value = s.argumentAt(at, start)
		if s.isValue(name, how, value) {
			s.addValue(value, level, isAuth)
		}
	}
	return len(s.found) > foundBefore
}

func (s *scanner) addValue(value span, level secrecy, mayBeLogin bool) {
	text := s.text[value.start:value.end]
	if mayBeLogin && strings.Contains(text, ":") && !strings.Contains(text, "://") {
		s.add(s.passwordOfLogin(value), value.end)
	} else if level.covers(text) {
		s.add(value.start, value.end)
	}
}

// separatorAfter says how a value follows the name from start to end, and where that value is.
func (s *scanner) separatorAfter(start, end int) (how separator, value int) {
	if next, found := s.nextArgument(end); found {
		beginsPair := hasAnySuffix(s.text[:start], `("`, `('`, `(b"`, `(b'`) && !isSpace(s.byteAt(end))
		if s.text[start] == '-' || beginsPair {
			return nextWord, next
		}
	}
	if strings.HasPrefix(s.text[end:], "%3D") { // in a URL that is inside another
		return equals, end + len("%3D")
	}
	at := s.endOfKey(start, end)
	sign := skip(s.text, at, isSpace)
	rest := s.text[sign:]
	switch {
	case rest == "" || !isOneOf(rest[0], "=:!"), strings.HasPrefix(rest, "::"):
		return noSeparator, 0
	case hasAnyPrefix(rest, "==", "!=") && (sign > at || s.isCode):
		return comparison, skip(s.text, sign+2, isSpace)
	case hasAnyPrefix(rest, ":=", "=>") && sign > end:
		return equals, skip(s.text, sign+2, isSpace)
	case rest[0] == '=' && sign == at && !s.isCode: // in "password= user=me" the value is empty
		return equals, sign + 1
	case rest[0] == '=':
		return equals, skip(s.text, sign+1, isSpace)
	case rest[0] == ':':
		return s.afterColon(skip(s.text, sign+1, isSpace))
	}
	return noSeparator, 0
}

// endOfKey passes what closes a name that is a key: "name", \"name\" or ["name"].
func (s *scanner) endOfKey(start, end int) int {
	quote := skip(s.text, end, isBackslash)
	if !isQuote(s.byteAt(start-1)) || !isQuote(s.byteAt(quote)) {
		return end
	}
	if s.byteAt(quote+1) == ']' {
		return quote + 2
	}
	return quote + 1
}

// afterColon looks past the annotation in "password: str = 'x'".
func (s *scanner) afterColon(at int) (how separator, value int) {
	const longestAnnotation = 40
	if s.inBareCode(at) {
		annotation, _, found := strings.Cut(s.text[at:min(at+longestAnnotation, len(s.text))], " = ")
		if found && !strings.ContainsAny(annotation, `,'"(`) {
			return equals, at + len(annotation) + len(" = ")
		}
	}
	return colon, at
}

// isValue tells an unquoted secret from code, and from the rest of a sentence.
func (s *scanner) isValue(name string, how separator, value span) bool {
	text := s.text[value.start:value.end]
	switch {
	case text == "":
		return false
	case how == nextWord:
		return !isOption(text)
	case isCall(text), hasAnyPrefix(text, "<", "{", "[") && !looksGenerated(text):
		return false
	case how != colon:
		return true
	case consistsOf(text, isDigit) && s.text[value.start-1] == ':': // a port or a line
		return isQuote(s.byteAt(value.start - 2))
	}
	// In "check_token: Assertion failed" the name is a function's.
	goesOn := s.byteAt(value.end) == ' ' && isPlain(text)
	return !goesOn || strings.Contains(name, "-") || strings.EqualFold(name, "password")
}

// isOption tells the next option from a password that begins with a dash.
func isOption(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return strings.HasPrefix(word, "--") || strings.HasPrefix(word, "-") && isPlain(name)
}

// isCall is true of the start of "load()", "load('x')" or "Login(user=".
func isCall(text string) bool {
	callee, arguments, found := strings.Cut(text, "(")
	return found && isPlain(callee) && (arguments == "" || strings.ContainsAny(arguments, `='"`))
}

// scanSequence masks the strings in a tuple or a list, as in auth=("me", "x").
func (s *scanner) scanSequence(at int, level secrecy) {
	for {
		value, found := s.quotedAt(at)
		if !found {
			return
		}
		if level.covers(s.text[value.start:value.end]) {
			value.doubtful = true
			s.found = append(s.found, value)
		}
		at, found = s.nextArgument(value.end)
		if !found {
			return
		}
	}
}

// scanElement masks the text of an XML element, which begins at start.
func (s *scanner) scanElement(name string, start int) {
	end := skip(s.text, start, func(c byte) bool { return c != '<' && c != 0 })
	if strings.HasPrefix(s.text[end:], "</") {
		s.addValue(span{start: start, end: end}, secrecyOf(name), false)
	}
}

// scanHeader masks a value of several words: a scheme and its credentials, or a list of cookies.
func (s *scanner) scanHeader(start int) {
	end := s.endOfWord(start)
	switch strings.ToLower(s.text[start:end]) {
	case "basic", "bearer", "token", "digest", "negotiate", "ntlm", "apikey", "api-key", "oauth", "aws4-hmac-sha256":
		start = skip(s.text, end, isSpace)
		end = s.endOfWord(start)
	default:
		// A scheme that is not known cannot be told from a secret.
		if isPlain(s.text[start:end]) && s.byteAt(end) == ' ' && isAlphanumeric(s.byteAt(end+1)) {
			end = s.endOfWord(end + 1)
		}
	}
	for end > start && isOneOf(s.text[end-1], ",;") && s.byteAt(end) == ' ' {
		end = s.endOfWord(end + 1)
	}
	if value := strings.TrimRight(s.text[start:end], ") "); !isBlank(value) {
		s.add(start, start+len(value))
	}
}
