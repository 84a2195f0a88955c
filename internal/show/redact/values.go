package redact

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/pystackx/pystackx/report"
)

const (
	// A value shorter than shortestValue would be met by chance.
	shortestValue = 6
	// Of a value longer than longestValue, the start and the parts are kept.
	longestValue = 8 << 10
)

// A valueSet is the secrets that have been learnt, as a tree of their bytes. A search then takes no longer for many
// secrets than for one, and also finds the start of a secret that was cut short.
type valueSet struct {
	// next leads from a node to another. Node 0 is the root.
	next map[edge]int32
	// isEnd is true of the nodes at which a value is complete.
	isEnd map[int32]bool
	// starts has the first two bytes of each value, which rules out nearly every place in a text.
	starts pairSet
}

// A pairSet has a bit for each pair of bytes.
type pairSet [256][4]uint64

func (s *pairSet) add(first, second byte) { s[first][second/64] |= 1 << (second % 64) }

func (s *pairSet) has(first, second byte) bool { return s[first][second/64]&(1<<(second%64)) != 0 }

type edge struct {
	from   int32
	symbol int32 // a byte, in a size that leaves no padding to slow the map
}

// add learns a value in each spelling that a program may give it, and the parts of it that are secrets themselves.
func (v *valueSet) add(value string) {
	value = strings.TrimSpace(value)
	if len(value) < shortestValue || isCommon(value) || strings.Contains(value, report.Mask) {
		return
	}
	for _, spelling := range spellingsOf(value[:min(len(value), longestValue)]) {
		v.insert(spelling)
	}
	// It may be a list of keys, the lines of one, "Bearer x" or "user:x".
	isSeparator := func(r rune) bool { return r <= ' ' || strings.ContainsRune(`,;:="'\`, r) }
	for part := range strings.FieldsFuncSeq(value, isSeparator) {
		if looksGenerated(part) && !isPath(part) {
			v.insert(part[:min(len(part), longestValue)])
		}
	}
}

func (v *valueSet) insert(value string) {
	const mostNodes = 1 << 21
	if len(value) < shortestValue || len(v.next) >= mostNodes || strings.Contains(value, wordBreak) {
		return
	}
	if v.next == nil {
		v.next = map[edge]int32{}
		v.isEnd = map[int32]bool{}
	}
	v.starts.add(value[0], value[1])
	var node int32
	for i := range len(value) {
		step := edge{node, int32(value[i])}
		node = v.next[step]
		if node == 0 {
			node = int32(len(v.next) + 1)
			v.next[step] = node
		}
	}
	v.isEnd[node] = true
}

// spellingsOf returns a value as it is, in base64, in a URL, and as repr and JSON quote it.
func spellingsOf(value string) []string {
	spellings := []string{value}
	if !isPlain(value) {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	if consistsOf(value, isNameByte) {
		return spellings
	}
	inQuery := url.QueryEscape(value)
	spellings = append(spellings, inQuery, strings.ReplaceAll(inQuery, "+", "%20"))
	if decoded, err := url.PathUnescape(value); err == nil {
		spellings = append(spellings, decoded)
	}
	inSingleQuotes := escape(value, '\'', asCharacter)
	inDoubleQuotes := escape(value, '"', asCharacter)
	inJSON := escape(value, '"', asCodePoint)
	inReprOfJSON := escape(inJSON, '\'', asCharacter)
	inReprOfBytes := escape(value, '\'', asBytes)
	return append(spellings, inSingleQuotes, inDoubleQuotes, inJSON, inReprOfJSON, inReprOfBytes)
}

func asCharacter(r rune) string { return string(r) }

func asCodePoint(r rune) string { return fmt.Sprintf(`\u%04x`, r) }

func asBytes(r rune) (spelt string) {
	for _, c := range []byte(string(r)) {
		spelt += fmt.Sprintf(`\x%02x`, c)
	}
	return spelt
}

// escape writes a value as it stands between quotes. spell writes what is not ASCII.
func escape(value string, quote rune, spell func(rune) string) string {
	var escaped strings.Builder
	for _, r := range value {
		switch {
		case r == quote || r == '\\':
			escaped.WriteString(`\` + string(r))
		case r == '\t':
			escaped.WriteString(`\t`)
		case r == '\n':
			escaped.WriteString(`\n`)
		case r == '\r':
			escaped.WriteString(`\r`)
		case r >= utf8.RuneSelf:
			escaped.WriteString(spell(r))
		default:
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// find returns the places of values in a text, whole or cut short, that accept agrees to.
func (v *valueSet) find(text string, accept func(span) bool) (found []span) {
	if v.next == nil {
		return nil
	}
	for at := 0; at+1 < len(text); at++ {
		if !v.starts.has(text[at], text[at+1]) {
			continue
		}
		match := span{start: at, end: v.endOfMatch(text, at)}
		if match.end > at && accept(match) {
			found = append(found, match)
			at = match.end - 1
		}
	}
	return found
}

// endOfMatch returns where the value that begins at start ends, or start if none begins there.
func (v *valueSet) endOfMatch(text string, start int) int {
	// The beginning of a value is masked if it is at least this long.
	const (
		beforeCut   = 4
		ifGenerated = 10
		inAnyCase   = 48
	)
	wholeEnd, partEnd := v.follow(text, start)
	part := text[start:partEnd]
	switch {
	case partEnd == wholeEnd:
		return wholeEnd
	case len(part) >= beforeCut && strings.HasPrefix(text[partEnd:], "..."):
		// pytest leaves out the middle of a long string, and shows its end.
		return skip(text, partEnd, isNameByte)
	case len(part) >= beforeCut && isCutAt(text, part, partEnd):
		return partEnd
	case len(part) >= ifGenerated && looksGenerated(part), len(part) >= inAnyCase:
		return partEnd
	}
	return wholeEnd
}

// follow returns the ends of the longest whole value at start, and of the longest beginning of any value.
func (v *valueSet) follow(text string, start int) (wholeEnd, partEnd int) {
	var node int32
	wholeEnd = start
	for partEnd = start; partEnd < len(text); partEnd++ {
		node = v.next[edge{node, int32(text[partEnd])}]
		if node == 0 {
			break
		}
		if v.isEnd[node] {
			wholeEnd = partEnd + 1
		}
	}
	// A part ends between two characters.
	for partEnd > wholeEnd && partEnd < len(text) && !utf8.RuneStart(text[partEnd]) {
		partEnd--
	}
	return wholeEnd, partEnd
}

// isCutAt reports whether a text seems to have been cut short at end, just after part.
func isCutAt(text, part string, end int) bool {
	// A long message, and a thread's name in the kernel, are cut with no mark.
	const longMessage = 1000
	if end < len(text) {
		return isCutMark(text[end:])
	}
	return len(text) >= longMessage || strings.ContainsAny(part, "0123456789")
}

// isCutMark reports whether rest begins with what follows a text that was cut short.
func isCutMark(rest string) bool { return hasAnyPrefix(rest, "…", "...", `'...`, `"...`) }
