package redact

import "strings"

// scanURL masks the login of a URL whose authority begins at start.
func (s *scanner) scanURL(scheme string, start int) {
	end := s.endOfLogin(start)
	user, password, hasPassword := strings.Cut(s.text[start:end], ":")
	// Over HTTP, a user with no password is nearly always a token.
	standsAlone := password == "" && containsAny(scheme, "http") && user != "git" && !isBlank(user)
	if standsAlone || looksGenerated(user) && (password == "" || password == "x-oauth-basic") {
		s.found = append(s.found, span{start: start, end: start + len(user), doubtful: true})
	}
	if hasPassword && (!isBlank(password) || consistsOf(password, isDigit)) {
		// A password that repeats the user is a default, and that word is all over a healthy report.
		s.found = append(s.found, span{start: end - len(password), end: end, doubtful: password == user})
	}
}

// endOfLogin returns the index of the "@" that ends a URL's login, or start if there is none.
func (s *scanner) endOfLogin(start int) int {
	// People do not escape their passwords, so one may have a slash, and it runs to the last "@" before the path.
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
	_, port, hasPort := strings.Cut(authority, ":")
	digits := skip(port, 0, isDigit)
	isPort := digits == len(port) || digits > 0 && !isAlphanumeric(port[digits]) || isOneOf(port[0], "{%$")
	switch {
	case !hasPort || isPort || authority[0] == '[':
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

// endOfURLPart stops at one of stops, at limit, or where the URL ends.
func (s *scanner) endOfURLPart(at, limit int, stops string) int {
	for at < limit && s.byteAt(at) > ' ' && !isOneOf(s.text[at], stops) && !s.endsString(at) {
		at++
	}
	return at
}

// scanBareLogin masks the password in "user:password@host", as proxies and some drivers are given it.
func (s *scanner) scanBareLogin(user string, start int) {
	const longest = 128
	if user == "mailto" || s.byteAt(start) == ':' || s.isCode && !s.inLiteral(start) {
		return
	}
	end := s.endOfURLPart(start, start+longest, "@/:=[")
	namesHost := s.byteAt(end) == '@' && isAlphanumeric(s.byteAt(end+1))
	// An image is named "python:3.12@sha256:…".
	if namesHost && !strings.HasPrefix(s.text[end:], "@sha256:") && !isBlank(s.text[start:end]) {
		s.found = append(s.found, span{start: start, end: end, doubtful: true})
	}
}
