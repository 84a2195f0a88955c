package saved

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/flow/archive"
)

// ProjectRules returns [tool.pystackx] of the nearest pyproject.toml, from the working directory upward.
// The rules are empty if there is no such file, and on an error.
func ProjectRules() (owner.Rules, error) {
	path := findProjectFile()
	if path == "" {
		return owner.Rules{}, nil
	}
	rules, err := readProjectFile(path)
	if err != nil {
		return owner.Rules{}, fmt.Errorf("cannot read %s: %w", path, archive.WithoutPath(err))
	}
	return rules, nil
}

func findProjectFile() string {
	dir, err := os.Getwd()
	if err != nil {
		return ""
	}
	for {
		path := filepath.Join(dir, "pyproject.toml")
		if stat, err := os.Stat(path); err == nil && stat.Mode().IsRegular() {
			return path
		}
		if dir == "/" {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

func readProjectFile(path string) (owner.Rules, error) {
	file, err := os.Open(path)
	if err != nil {
		return owner.Rules{}, err
	}
	defer func() { _ = file.Close() }()
	text, err := archive.ReadText(file)
	if err != nil {
		return owner.Rules{}, err
	}
	return owner.ParseProject(text)
}
