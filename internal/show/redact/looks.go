package redact

import (
	"slices"
	"strings"
)

// This file judges a value by its characters alone.

func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool       { return isUpper(c) || 'a' <= c && c <= 'z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }
func isNameByte(c byte) bool     { return isAlphanumeric(c) || c == '_' || c == '-' || c == '.' }
func isQuote(c byte) bool        { return c == '"' || c == '\'' }
func isSpace(c byte) bool        { return c == ' ' || c == '\t' }

func isOneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// skip returns the first index, from start on, whose byte does not fit.
func skip(text string, start int, fits func(byte) bool) int {
	for start < len(text) && fits(text[start]) {
		start++
	}
	return start
}

func consistsOf(text string, fits func(byte) bool) bool {
	return text != "" && skip(text, 0, fits) == len(text)
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func hasAnySuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

// isBlank is true of what stands where a secret could: a constant, a small number, or a placeholder.
func isBlank(value string) bool {
	const longestSmallNumber = 3
	value = strings.TrimPrefix(strings.TrimPrefix(value, "Bearer "), "Basic ")
	switch value {
	case "", "''", `""`, "b''", "{}", "[]", "()", "...", "%s", "%r", "None", "True", "False", "true", "false", "null", "NULL", "0x0":
		return true
	}
	if len(value) <= longestSmallNumber && consistsOf(value, isDigit) {
		return true
	}
	if variable, found := strings.CutPrefix(value, "$"); found && consistsOf(variable, isConstantByte) {
		return true
	}
	inBraces := hasAnyPrefix(value, "{", "${") && strings.HasSuffix(value, "}")
	return inBraces && isPlain(strings.Trim(value, "${}"))
}

func isConstantByte(c byte) bool { return isUpper(c) || c == '_' }

// isPlain is true of a word, a few joined words or a number, which a healthy text could have by chance.
func isPlain(value string) bool {
	const longest = 40
	isWordByte := func(c byte) bool { return isNameByte(c) && !isDigit(c) }
	if len(value) > longest {
		return false
	}
	isWordsOrNumber := consistsOf(value, isWordByte) || consistsOf(value, isDigit)
	return isWordsOrNumber && !looksGenerated(value)
}

// looksGenerated is true of a value that no person would choose as a name: it has a very long word, a long word of
// both letters and digits, or many changes between letters and digits.
func looksGenerated(value string) bool {
	const (
		veryLong    = 20
		long        = 10
		manyChanges = 6
	)
	var length, changesInWord, changes int
	for i := range len(value) {
		if !isAlphanumeric(value[i]) {
			length = 0
			changesInWord = 0
			continue
		}
		if length > 0 && isDigit(value[i]) != isDigit(value[i-1]) {
			changesInWord++
			changes++
		}
		length++
		isLongAndMixed := length >= long && changesInWord > 0
		if length >= veryLong || isLongAndMixed || changes >= manyChanges {
			return true
		}
	}
	return false
}

// isPath tells a file's path from a key in base64, which may begin with a slash too but has many capitals.
func isPath(value string) bool {
	if !hasAnyPrefix(value, "/", "./", "../", "~/") {
		return false
	}
	capitals := 0
	for i := range len(value) {
		if isUpper(value[i]) {
			capitals++
		}
	}
	return capitals*5 < len(value) || strings.ContainsAny(value, "._")
}

// isCommon is true of the defaults and settings that people put under a secret's name. They hide nothing, and are
// also the names of users, programs and hosts.
func isCommon(value string) bool {
	switch strings.ToLower(value) {
	case "password", "passwd", "secret", "changeme", "example", "default", "testing", "postgres", "mariadb", "rabbitmq",
		"airflow", "python", "python3", "enabled", "disabled", "required", "optional", "unused", "localhost", "production",
		"development", "staging", "master", "anonymous", "bearer", "x-oauth-basic", "__token__":
		return true
	}
	return false
}

// isKnownToken is true of a word with the prefix that a well-known service gives its tokens. "eyJ" begins a JSON
// Web Token.
func isKnownToken(word string) bool {
	const shortest = 20
	if len(word) < shortest {
		return false
	}
	if hasAnyPrefix(word, "AKIA", "ASIA") {
		return len(word) == shortest && consistsOf(word, func(c byte) bool { return isUpper(c) || isDigit(c) })
	}
	return hasAnyPrefix(word, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "xoxb-", "xoxp-",
		"xoxa-", "xoxs-", "xapp-", "sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "AIza", "ya29.", "GOCSPX-", "hf_",
		"pypi-", "npm_", "SG.", "hvs.", "dop_v1_", "dckr_pat_", "shpat_", "eyJ") && looksGenerated(word)
}
