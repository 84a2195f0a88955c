package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/pystackx/pystackx/internal/testbed"
)

// occupyNames writes a file under each name that the coming minutes could give. check wants those files intact, and
// returns the text of the file that was written in their place.
func occupyNames(t *testing.T, dir string, nameAt func(time.Time) string) (check func() string) {
	const seconds = 300
	var paths []string
	start := time.Now()
	for i := range seconds {
		path := filepath.Join(dir, nameAt(start.Add(time.Duration(i)*time.Second)))
		testbed.Check(t, os.WriteFile(path, []byte("kept"), 0o644))
		paths = append(paths, path)
	}
	return func() string {
		for _, path := range paths {
			if readFile(t, path) != "kept" {
				t.Errorf("%s was replaced", path)
			}
		}
		written, _ := filepath.Glob(dir + "/*+.*")
		if len(written) != 1 {
			t.Fatalf("want one new file: %q", written)
		}
		return readFile(t, written[0])
	}
}

func TestMadeUpNamesReplaceNoFile(t *testing.T) {
	t.Parallel()
	_, pid := startDeadlock(t, installed("refresh_cache"))

	record := exec.Command(binary, "record", "--format", "raw", "--idle", "--duration", "0.05", fmt.Sprint(pid))
	record.Dir = t.TempDir()
	check := occupyNames(t, record.Dir, func(at time.Time) string { return fmt.Sprintf("%d-%s.txt", pid, at.Format(time.RFC3339)) })
	mustContain(t, runCommand(t, record).stderr, `wrote \S+\+\.txt`)
	mustContain(t, check(), "refresh_cache")

	top := startTop(t, usualTerminal, pid)
	check = occupyNames(t, top.dir, func(at time.Time) string {
		return fmt.Sprintf("pystackx-%d-%s.html", pid, at.Format("20060102-150405"))
	})
	top.await(`Process \d+`)
	top.press("w")
	top.await(`^wrote pystackx-\S+\+\.html$`)
	mustContain(t, check(), "<html")
}
