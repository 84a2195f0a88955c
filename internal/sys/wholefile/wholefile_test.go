package wholefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

func mustHold(t *testing.T, path, want string) {
	t.Helper()
	text, err := os.ReadFile(path)
	testbed.Check(t, err)
	if string(text) != want {
		t.Errorf("%s holds %q, want %q", path, text, want)
	}
}

func TestCreateNeverReplaces(t *testing.T) {
	stem := filepath.Join(t.TempDir(), "profile")
	endings := []string{".svg", "+.svg", "++.svg"}
	for _, ending := range endings {
		path, err := Create(stem, ".svg", Bytes([]byte(ending)))
		if err != nil || path != stem+ending {
			t.Errorf("wrote %s: %v", path, err)
		}
	}
	for _, ending := range endings {
		mustHold(t, stem+ending, ending)
	}
}

func TestReplaceIsWholeOrNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "list")
	testbed.Check(t, os.WriteFile(path, []byte("old"), 0o600))
	err := Replace(path, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return io.ErrShortWrite
	})
	if !errors.Is(err, io.ErrShortWrite) {
		t.Error(err)
	}
	mustHold(t, path, "old")

	testbed.Check(t, Replace(path, Bytes([]byte("new"))))
	mustHold(t, path, "new")
	stat, err := os.Stat(path)
	testbed.Check(t, err)
	entries, err := os.ReadDir(dir)
	testbed.Check(t, err)
	if stat.Mode() != 0o600 || len(entries) != 1 {
		t.Errorf("mode %v, files %v", stat.Mode(), entries)
	}
}
