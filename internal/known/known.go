// Package known says what the name of a library, a function or a file means. It is tables and their look-ups, and
// reads neither a target nor a file.
//
// Begin with pythonlibrary.go, which says what can be known of a Python library. Each such library is one value in
// a file of its name, as in asyncio.go. python.go says whose code a frame runs, and the other files are about C code.
//
// Signatures depend on most of these tables. People keep lists of signatures, so a change that moves one must be
// announced in CHANGELOG.md.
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
	for _, prefix := range p.prefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	for _, suffix := range p.suffixes {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	for _, part := range p.substrings {
		if strings.Contains(name, part) {
			return true
		}
	}
	return slices.Contains(p.exact, name)
}

// Lazy compiles an expression when it is first used. Most are for crashes, and would slow every dump's start.
func Lazy(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
