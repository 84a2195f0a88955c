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
// It also yields what cannot be read, with the cause.
func Files(paths []string, wanted func(name string) bool) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		seen, more := map[string]bool{}, true
		add := func(path string, err error) {
			if full, _ := filepath.Abs(path); more && !seen[full] {
				seen[full], more = true, yield(path, err)
			}
		}
		for _, root := range paths {
			if root == "-" {
				add(root, nil)
				continue
			}
			if stat, err := os.Stat(root); err != nil || !stat.IsDir() {
				add(root, err)
				continue
			}
			_ = filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
				if stat, _ := os.Stat(path); err != nil || stat != nil && stat.Mode().IsRegular() && wanted(entry.Name()) {
					add(path, err)
				}
				return nil
			})
		}
	}
}

// IsJSON reports whether a file is named like a report.
func IsJSON(name string) bool {
	return slices.Contains([]string{".json", ".jsonl"}, strings.ToLower(filepath.Ext(name)))
}

// WithoutPath is for a message that names the file itself.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
