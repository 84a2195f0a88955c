package archive

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files yields each of some paths once or, for a folder, the files at any depth whose names are wanted.
// It follows links. It also yields what cannot be read, with the cause.
func Files(paths []string, wanted func(name string) bool) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		w := walk{wanted: wanted, yield: yield, seen: map[string]bool{}}
		for _, path := range paths {
			if path == "-" {
				w.add(path, nil)
				continue
			}
			stat, err := os.Stat(path)
			if err == nil && stat.IsDir() {
				w.enter(path)
			} else {
				w.add(path, err)
			}
		}
	}
}

type walk struct {
	wanted  func(name string) bool
	yield   func(string, error) bool
	seen    map[string]bool
	stopped bool
}

// isNew is true once for each file or folder, by however many paths it is reached.
func (w *walk) isNew(path string) bool {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	path, _ = filepath.Abs(path)
	seen := w.seen[path]
	w.seen[path] = true
	return !seen
}

func (w *walk) add(path string, err error) {
	if !w.stopped && w.isNew(path) {
		w.stopped = !w.yield(path, err)
	}
}

func (w *walk) enter(folder string) {
	if w.stopped || !w.isNew(folder) {
		return
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		w.stopped = !w.yield(folder, err)
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		stat, err := os.Stat(path)
		isFolder := entry.IsDir() || err == nil && stat.IsDir()
		isSpecial := err == nil && !stat.Mode().IsRegular()
		switch {
		case isFolder:
			w.enter(path)
		case w.wanted(entry.Name()) && !isSpecial:
			w.add(path, err)
		}
	}
}

// isJSON reports whether a file is named like a report.
func isJSON(name string) bool {
	return slices.Contains([]string{".json", ".jsonl"}, strings.ToLower(filepath.Ext(name)))
}

// WithoutPath is for a message that names the file itself.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
