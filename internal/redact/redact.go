// Package redact masks what looks like a secret. It goes by names and by the shape of URLs, so it is no guarantee.
package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mask stands for a secret.
const Mask = "***"

// secretWords is how the name of a secret ends. "max_tokens" and "token_file" are none.
const secretWords = `(?:passw(?:or)?d|passphrase|secret|token|credentials?|authorization|` +
	`(?:api|access|secret|private|signing|license)[-_]?key|[-_.]pass|[-_.]pwd)`

type patterns struct{ url, assignment, option, variable, bearer *regexp.Regexp }

// compiled spares a plain dump, which masks nothing, the time that these take.
var compiled = sync.OnceValue(func() patterns {
	return patterns{
		// The password runs to the last "@" before the path, since people do not escape theirs.
		url:        regexp.MustCompile(`(://[^\s/:@'"]*:)[^\s/'"]+@`),
		assignment: regexp.MustCompile(`(?i)(` + secretWords + `(?:=|['"]: | = )|--[\w-]*` + secretWords + ` +)(b?'[^']*'?|b?"[^"]*"?|[^\s&;,'")\]}]+)`),
		option:     regexp.MustCompile(`(?i)^(--?[\w.-]*` + secretWords + `|--?pass|[\w.]*` + secretWords + `)(=|$)`),
		variable:   regexp.MustCompile(`(?i)` + secretWords + `s?$|^(pass|pwd|pw|auth|cookie)$|passw(or)?d|secret`),
		bearer:     regexp.MustCompile(`(?i)(\b(?:bearer|basic) )[\w.+/=~-]{8,}`),
	}
})

// Text masks passwords in URLs, and the values of options and keys that are named as secrets.
func Text(text string) string { return mask(text, false) }

// Source is [Text] for a line of code, where only a literal is a secret, and "token=token" is none.
func Source(line string) string { return mask(line, true) }

func mask(text string, isCode bool) string {
	if !strings.ContainsAny(text, "=:-") {
		return text
	}
	p := compiled()
	text = p.url.ReplaceAllString(text, "${1}"+Mask+"@")
	if strings.Contains(strings.ToLower(text), "authorization") {
		text = p.bearer.ReplaceAllString(text, "${1}"+Mask)
	}
	return p.assignment.ReplaceAllStringFunc(text, func(match string) string {
		parts := p.assignment.FindStringSubmatch(match)
		// Inside a string, as in "--token=abc", the value has no quotes of its own.
		before, _, _ := strings.Cut(text, match)
		if isCode && !strings.ContainsAny(parts[2], `'"`) && !endsInString(before) {
			return match
		}
		return parts[1] + Mask
	})
}

func endsInString(code string) bool {
	return strings.Count(code, `"`)%2 == 1 || strings.Count(code, "'")%2 == 1
}

// Command returns a copy of a command line, in which an option's value may be a word of its own.
func Command(words []string) []string {
	masked, p := slices.Clone(words), compiled()
	for i, word := range words {
		name := p.option.FindString(word)
		previous := ""
		if i > 0 {
			previous = words[i-1]
		}
		switch {
		case strings.HasPrefix(previous, "-") && p.option.FindString(previous) == previous &&
			!strings.HasSuffix(previous, "=") && !strings.HasPrefix(word, "--"):
			masked[i] = Mask
		case strings.HasSuffix(name, "="):
			masked[i] = name + Mask
		default:
			masked[i] = Text(word)
		}
	}
	return masked
}

// IsSecret reports whether a variable's name says that it holds one.
func IsSecret(name string) bool { return compiled().variable.MatchString(name) }
