package triage

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/report"
)

const signatureLength = 12

// Known is a set of accepted signatures.
type Known map[string]bool

// ParseKnown reads one signature from the start of each line. What follows it, or a "#", is a comment.
func ParseKnown(input io.Reader) (Known, error) {
	text, err := archive.ReadText(input)
	if err != nil {
		return nil, err
	}
	known := Known{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;\"\ufeff\u200b\x1a", r) })
		if len(words) == 0 {
			continue
		}
		signature := strings.ToLower(words[0])
		if len(signature) != signatureLength || strings.Trim(signature, "0123456789abcdef") != "" {
			return nil, fmt.Errorf("line %d: %.40q is not a signature, which is %d hex digits; start a comment with #", i+1,
				words[0], signatureLength)
		}
		known[signature] = true
	}
	return known, nil
}

// A Replacement is a known signature that one bug, or several, now have another in place of.
type Replacement struct {
	Previous string
	Group    *report.Group
}

// Mark says of each group whether it is known, if only by a previous signature. It returns how many are not.
func (k Known) Mark(result *report.Triage) (unknown int, outdated []Replacement) {
	for _, g := range result.Groups {
		g.Known = new(k[g.Signature])
		for _, previous := range g.PreviousSignatures {
			if k[previous] && !k[g.Signature] {
				*g.Known, outdated = true, append(outdated, Replacement{previous, g})
			}
		}
		if !*g.Known {
			unknown++
		}
	}
	return unknown, outdated
}
