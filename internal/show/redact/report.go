package redact

import (
	"strings"

	"github.com/pystackx/pystackx/report"
)

// Mask masks, in place, every string that a pointer leads to, such as all the strings of a [report.Report]. It
// first learns from the command lines and the variables among them.
func (m *Masker) Mask(pointer any) {
	if m == nil {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	all := takeInventory(pointer)
	for _, command := range all.commands {
		m.learnShapes(strings.Join(*command, wordBreak), true)
	}
	for _, local := range all.locals {
		m.maskVariable(local)
	}
	pass := pass{values: &m.values, names: all.names}
	for _, command := range all.commands {
		line := strings.Join(*command, wordBreak)
		if masked := maskRepeatedly(line, pass.findInText); masked != line {
			*command = strings.Split(masked, wordBreak)
		}
	}
	for _, site := range all.sites {
		if masked := maskRepeatedly(site.Source, pass.findInCode); masked != site.Source {
			site.Source = masked
			// The columns of the running call no longer fit.
			site.CallStart = 0
			site.CallEnd = 0
		}
	}
	maskEach(all.texts[freeText], pass.findInText)
	maskEach(all.texts[location], pass.findInLocation)
	for _, store := range all.stores {
		store()
	}
}

// maskEach writes only what changes, as a live view may be reading the sites that were masked before.
func maskEach(texts []*string, find func(string) []span) {
	for _, text := range texts {
		if masked := maskRepeatedly(*text, find); masked != *text {
			*text = masked
		}
	}
}

// maskVariable masks the whole value of a variable that is named as a secret. It learns from every variable, since a
// secret is passed on to other functions under other names.
func (m *Masker) maskVariable(local *report.Local) {
	m.learnShapes(local.Value, false)
	level := secrecyOf(local.Name)
	if level == ordinary {
		return
	}
	value := local.Value
	literal, isString := (&scanner{text: value}).quotedAt(0)
	if isString && literal.end > literal.start {
		value = value[literal.start:literal.end]
	}
	isLogin := strings.EqualFold(local.Name, "auth") && hasAnyPrefix(value, "(", "[") && !isBlank(value)
	// Under a name that only may be a secret's, any long repr would look generated.
	isSecret := level.covers(value) && (isString || level != possible)
	if !isLogin && !isSecret {
		return
	}
	if isString && (level == certain || !isPlain(value)) {
		m.values.add(value)
	}
	local.Value = report.Mask
}

// A pass finds the secrets in the texts of one report.
type pass struct {
	values *valueSet
	// names has the words that the report shows as those of functions, files and hosts.
	names func() map[string]bool
}

func (p pass) findInText(text string) []span {
	values := p.values.find(text, func(match span) bool { return !p.isChance(text, match) })
	return append(values, findShapes(text, false)...)
}

func (p pass) findInCode(code string) []span {
	source := scanner{text: code}
	values := p.values.find(code, func(match span) bool {
		isIdentifier := isPlain(code[match.start:match.end]) && !source.inLiteral(match.start)
		return !isIdentifier && !p.isChance(code, match)
	})
	return append(values, findShapes(code, true)...)
}

// findInLocation allows for code that was loaded from a URL.
func (p pass) findInLocation(path string) []span {
	values := p.values.find(path, func(match span) bool { return looksGenerated(path[match.start:match.end]) })
	if strings.Contains(path, "://") {
		return append(values, findShapes(path, false)...)
	}
	return values
}

// isChance reports whether a secret that is a plain word is here only a part of a longer word, or a name of the
// program's. To mask such a name would spoil the report, and would tell its readers what the secret is.
func (p pass) isChance(text string, match span) bool {
	word := text[match.start:match.end]
	if !isPlain(word) {
		return false
	}
	before := text[:match.start]
	followsEscape := hasAnySuffix(before, `\n`, `\t`, `\r`, "%20")
	followsLetter := before != "" && isAlphanumeric(before[len(before)-1]) && !followsEscape
	precedesLetter := match.end < len(text) && isAlphanumeric(text[match.end])
	return followsLetter || precedesLetter || p.names()[word]
}
