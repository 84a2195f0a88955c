// Package known says what the name of a library, a function or a file means. The knowledge is in tables, so
// supporting another library takes a row and a test.
//
// Signatures depend on most of these tables. People keep lists of signatures, so a change that moves one must be
// announced, and must leave diagnose/previous.go as it is.
package known

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A pattern is a set of names. A name belongs to it if it matches any entry.
type pattern struct {
	exact, prefixes, suffixes, substrings []string
}

func (p *pattern) matches(name string) bool {
	return slices.Contains(p.exact, name) ||
		slices.ContainsFunc(p.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		slices.ContainsFunc(p.suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }) ||
		slices.ContainsFunc(p.substrings, func(part string) bool { return strings.Contains(name, part) })
}

// Lazy compiles an expression when it is first used. Most are for crashes, and would slow every dump's start.
func Lazy(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
