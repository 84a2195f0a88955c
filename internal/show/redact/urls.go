package redact

import "strings"

// scanURL masks the login of a URL whose authority begins at start.
func (s *scanner) scanURL(scheme string, start int) {
	end := s.endOfLogin(start)
	user, password, hasPassword := strings.Cut(s.text[start:end], ":")
	// Over HTTP, a user with no password is nearly always a token.
	namesSomeone := user != "git" && !isBlank(user)
	isAloneOverHTTP := password == "" && strings.Contains(scheme, "http") && namesSomeone
	isToken := looksGenerated(user) && (password == "" || password == "x-oauth-basic")
	if isAloneOverHTTP || isToken {
		s.found = append(s.found, span{start: start, end: start + len(user), doubtful: true})
	}
	if hasPassword && (!isBlank(password) || consistsOf(password, isDigit)) {
		// A password that repeats the user is a default, and that word is all over a healthy report.
		s.found = append(s.found, span{start: end - len(password), end: end, doubtful: password == user})
	}
}

// endOfLogin returns the index of the "@" that ends a URL's login, or start if there is none.
func (s *scanner) endOfLogin(start int) int {
	// People do not escape their passwords, so a password may have a slash. It runs to the last "@" before the path.
	const longestWithSlash = 128
	end := s.endOfURLPart(start, len(s.text), "/")
	authority := s.text[start:end]
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		host, _, _ := strings.Cut(authority[:at], ":")
		if strings.ContainsAny(host, "?#") {
			return start
		}
		return start + at
	}
	_, afterColon, _ := strings.Cut(authority, ":")
	isIPv6 := strings.HasPrefix(authority, "[")
	switch {
	case isIPv6 || isPort(afterColon):
		return start
	case isCutMark(s.text[end:]) || hasAnySuffix(authority, "…", "..."):
		return end
	}
	end = s.endOfURLPart(end, end+longestWithSlash, "@")
	if s.byteAt(end) != '@' {
		return start
	}
	return end
}

// isPort tells a port, a placeholder for one, or nothing at all from the start of a password.
func isPort(text string) bool {
	digits := skip(text, 0, isDigit)
	switch {
	case digits == len(text):
		return true
	case digits > 0:
		return !isAlphanumeric(text[digits])
	}
	return isOneOf(text[0], "{%$")
}

// endOfURLPart stops at one of stops, at limit, or where the URL ends.
func (s *scanner) endOfURLPart(at, limit int, stops string) int {
	for at < limit && s.continuesWord(at) && !isOneOf(s.text[at], stops) {
		at++
	}
	return at
}

// scanBareLogin masks the password in "user:password@host", as proxies and some drivers are given it.
func (s *scanner) scanBareLogin(user string, start int) {
	const longest = 128
	if user == "mailto" || s.byteAt(start) == ':' || s.inBareCode(start) {
		return
	}
	end := s.endOfURLPart(start, start+longest, "@/:=[")
	namesHost := s.byteAt(end) == '@' && isAlphanumeric(s.byteAt(end+1))
	namesImage := strings.HasPrefix(s.text[end:], "@sha256:") // as in "python:3.12@sha256:…"
	if namesHost && !namesImage && !isBlank(s.text[start:end]) {
		s.found = append(s.found, span{start: start, end: end, doubtful: true})
	}
}
