package redact

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/pystackx/pystackx/report"
)

// A shorter value than shortestValue would be met by chance. Of a longer one than longestValue, the start and the
// parts are kept.
const shortestValue, longestValue = 6, 8 << 10

// A valueSet is the secrets that have been learnt, as a tree of their bytes. A search then takes no longer for many
// of them, and also finds the start of one that was cut short.
type valueSet struct {
	// next leads from a node to another. Node 0 is the root.
	next map[edge]int32
	// isEnd is true of the nodes at which a value is complete.
	isEnd map[int32]bool
	// starts has a bit for the first two bytes of each value, which rules out nearly every place in a text.
	starts [256][4]uint64
}

type edge struct {
	from int32
	next int32 // a byte, in a size that leaves no padding to slow the map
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
	v.starts[value[0]][value[1]/64] |= 1 << (value[1] % 64)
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
	spellings = append(spellings, url.QueryEscape(value), strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
	if decoded, err := url.PathUnescape(value); err == nil {
		spellings = append(spellings, decoded)
	}
	inJSON := escape(value, '"', func(r rune) string { return fmt.Sprintf(`\u%04x`, r) })
	inBytes := escape(value, '\'', func(r rune) string { return strings.ReplaceAll(fmt.Sprintf(" % x", string(r)), " ", `\x`) })
	asItIs := func(r rune) string { return string(r) }
	return append(spellings, escape(value, '\'', asItIs), escape(value, '"', asItIs), inJSON, escape(inJSON, '\'', asItIs), inBytes)
}

// escape writes a value as it stands between quotes. spell writes what is not ASCII.
func escape(value string, quote rune, spell func(rune) string) string {
	var escaped strings.Builder
	for _, r := range value {
		switch named := strings.IndexRune("\t\n\r", r); {
		case r == quote || r == '\\':
			escaped.WriteString(`\` + string(r))
		case named >= 0:
			escaped.WriteString(`\` + "tnr"[named:named+1])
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
		if second := text[at+1]; v.starts[text[at]][second/64]&(1<<(second%64)) == 0 {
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

// endOfMatch returns start if no value begins there.
func (v *valueSet) endOfMatch(text string, start int) int {
	// This much of a value is masked: before a cut; if it looks generated; and in any case.
	const beforeCut, ifTelling, always = 4, 10, 48
	var node int32
	whole := start
	end := start
	for ; end < len(text); end++ {
		node = v.next[edge{node, int32(text[end])}]
		if node == 0 {
			break
		}
		if v.isEnd[node] {
			whole = end + 1
		}
	}
	for end > whole && end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	// A long message and a thread's name in the kernel are cut with no mark.
	const longMessage = 1000
	part := text[start:end]
	isCut := isCutMark(text[end:]) || end == len(text) && (len(text) >= longMessage || strings.ContainsAny(part, "0123456789"))
	switch {
	case end == whole:
		return whole
	case len(part) >= beforeCut && strings.HasPrefix(text[end:], "..."):
		// pytest leaves out the middle of a long string, and shows its end.
		return skip(text, end, isNameByte)
	case len(part) >= beforeCut && isCut, len(part) >= ifTelling && looksGenerated(part), len(part) >= always:
		return end
	}
	return whole
}

// isCutMark reports whether rest begins with what follows a text that was cut short.
func isCutMark(rest string) bool { return hasAnyPrefix(rest, "…", "...", `'...`, `"...`) }
