// Package redact masks secrets. It finds them in two ways: by their shape, such as the password in a URL or what
// follows "--token", and by their value, once a process's environment, command line or variables have shown it.
//
// It uses no regular expressions, as every dump runs it and compiling them would take longer than the masking.
//
// It changes only the value that it is given, and does no I/O. Begin at [Masker.Mask]. fields.go says how each field
// of a report is treated, shapes.go finds secrets by their shape, and values.go by their value.
package redact

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/pystackx/pystackx/report"
)

// A Masker masks texts, and remembers the secrets that it has learnt. It is safe for concurrent use.
// A nil Masker learns and masks nothing.
type Masker struct {
	mutex  sync.Mutex
	values valueSet
}

// New returns a Masker that knows no values yet.
func New() *Masker { return &Masker{} }

// Unless is [New], but returns nil if secrets are to be shown.
func Unless(showSecrets bool) *Masker {
	if showSecrets {
		return nil
	}
	return New()
}

// LearnEnvironment takes variables as "NAME=value". It keeps the values that have the name of a secret, and the
// secrets inside the others, such as the password in a DATABASE_URL.
func (m *Masker) LearnEnvironment(variables []string) {
	if m == nil {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if secrecyOfSetting(name).covers(value) {
			m.values.add(value)
		}
		m.learnShapes(value, true)
	}
}

// LearnCommand keeps the secrets of a command line, which a program may repeat in its output or hold in a variable.
func (m *Masker) LearnCommand(words []string) {
	if m == nil {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.learnShapes(strings.Join(words, wordBreak), true)
}

// learnShapes keeps a plain word only if the text is a setting. Elsewhere, "token='number'" is too weak a reason to
// mask that word in a whole report.
func (m *Masker) learnShapes(text string, isSetting bool) {
	for _, found := range findShapes(text, false) {
		value := text[found.start:found.end]
		isSure := isSetting && !found.doubtful
		if isSure || !isPlain(value) {
			m.values.add(value)
		}
	}
}

// Text masks a message.
func (m *Masker) Text(text string) string {
	m.Mask(&text)
	return text
}

// Command returns a masked copy of a command line, in which an option's value may be a word of its own.
func (m *Masker) Command(words []string) []string {
	process := report.Process{Command: slices.Clone(words)}
	m.Mask(&process)
	return process.Command
}

// A span is the bytes of a text that hold a secret.
type span struct {
	start, end int
	// doubtful is set for what is masked only to be safe, such as a URL's user.
	doubtful bool
}

// maskRepeatedly masks until nothing more is found, since a mask changes what its neighbours look like.
func maskRepeatedly(text string, find func(text string) []span) string {
	const mostRounds = 8
	for range mostRounds {
		masked := replace(text, find(text))
		if masked == text {
			break
		}
		text = masked
	}
	return text
}

// replace puts one mask in place of each run of spans that touch.
func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	copied := 0
	for i, secret := range spans {
		if i == 0 || secret.start > copied {
			masked.WriteString(text[copied:secret.start])
			masked.WriteString(report.Mask)
		}
		copied = max(copied, secret.end)
	}
	masked.WriteString(text[copied:])
	return masked.String()
}
