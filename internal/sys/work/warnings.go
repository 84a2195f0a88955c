package work

import (
	"fmt"
	"slices"
	"sync"
)

const maxWarnings = 100

// Warnings is a bounded list with no repeats. Its zero value is empty, and it is safe for concurrent use.
type Warnings struct {
	lock  sync.Mutex
	texts []string
	// taken counts the texts that Take has returned.
	taken int
}

// Addf adds a warning.
func (w *Warnings) Addf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	w.lock.Lock()
	defer w.lock.Unlock()
	if len(w.texts) > maxWarnings || slices.Contains(w.texts, text) {
		return
	}
	if len(w.texts) == maxWarnings {
		text = "there are more warnings, which are not shown"
	}
	w.texts = append(w.texts, text)
}

// List returns a copy, which is never nil.
func (w *Warnings) List() []string {
	w.lock.Lock()
	defer w.lock.Unlock()
	return append([]string{}, w.texts...)
}

// Take returns the warnings that were added since the last call. A warning that has been taken is still never repeated.
func (w *Warnings) Take() []string {
	w.lock.Lock()
	defer w.lock.Unlock()
	fresh := slices.Clone(w.texts[w.taken:])
	w.taken = len(w.texts)
	return fresh
}
