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
}

// Addf adds a warning.
func (w *Warnings) Addf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	w.lock.Lock()
	defer w.lock.Unlock()
	switch {
	case len(w.texts) > maxWarnings, slices.Contains(w.texts, text):
	case len(w.texts) == maxWarnings:
		w.texts = append(w.texts, "there are more warnings, which are not shown")
	default:
		w.texts = append(w.texts, text)
	}
}

// List returns a copy, which is never nil.
func (w *Warnings) List() []string {
	w.lock.Lock()
	defer w.lock.Unlock()
	return append([]string{}, w.texts...)
}
