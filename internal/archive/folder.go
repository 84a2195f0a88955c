package archive

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/redact"
	"github.com/pystackx/pystackx/internal/render"
	"github.com/pystackx/pystackx/internal/view"
	"github.com/pystackx/pystackx/report"
)

// Of the newest reports, the summaries count maxCounted, and can show the stacks of maxWhole.
const maxCounted, maxWhole = 10_000, 200

// A Folder holds the reports of any number of runs, also of runs at the same time.
type Folder struct{ path string }

// OpenFolder creates a folder if need be, and checks that it can be written to.
func OpenFolder(path string) (*Folder, error) {
	f := &Folder{path}
	err := os.MkdirAll(path, 0o777)
	if err == nil {
		err = checkFolder(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write reports to %s: %w", path, err)
	}
	return f, nil
}

// Save writes a report under a name that no other has, and returns its path.
func (f *Folder) Save(r *report.Report) (path string, err error) {
	kind, pid := "crash", os.Getpid()
	if r.Hang != nil {
		kind = "hang"
	} else if len(r.Processes) > 0 {
		pid = r.Processes[0].PID
	}
	stem := filepath.Join(f.path, fmt.Sprintf("%s-%s-%d", time.Now().UTC().Format("20060102T150405.000Z"), kind, pid))
	err = writeIn(f.path, func(w io.Writer) error { return render.JSON(w, r) }, func(temporary string) error {
		for path = stem + ".json"; ; path = strings.TrimSuffix(path, ".json") + "+.json" {
			err := unix.Renameat2(unix.AT_FDCWD, temporary, unix.AT_FDCWD, path, unix.RENAME_NOREPLACE)
			if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) { // NFS and others
				err = os.Link(temporary, path)
			}
			if !errors.Is(err, os.ErrExist) {
				return err
			}
		}
	})
	if err != nil {
		return "", fmt.Errorf("cannot save the report in %s: %w", f.path, err)
	}
	return path, nil
}

// Summarise writes report.md, report.html and junit.xml for all the reports in the
// folder, so that a job's later step does not erase what an earlier one found.
func (f *Folder) Summarise(allFrames bool) error {
	entries, err := os.ReadDir(f.path)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !e.Type().IsRegular() || filepath.Ext(e.Name()) != ".json" })
	entries = entries[max(len(entries)-maxCounted, 0):]
	// The oldest are read without their stacks, but for the last of each bug that has no newer.
	var older []*report.Report
	newest := f.load(entries[max(len(entries)-maxWhole, 0):], Load)
	seen := map[string]bool{}
	for _, bug := range view.Bugs(newest) {
		seen[bug.Signature] = true
	}
	for i := len(entries) - maxWhole - 1; i >= 0; i-- {
		brief := f.load(entries[i:i+1], LoadVerdicts)
		if bugs := view.Bugs(brief); len(bugs) > 0 && !seen[bugs[0].Signature] && len(seen) < maxWhole {
			seen[bugs[0].Signature], brief = true, f.load(entries[i:i+1], Load)
		}
		older = append(older, brief...)
	}
	slices.Reverse(older)
	for name, format := range map[string]string{"report.md": "markdown", "report.html": "html", "junit.xml": "junit"} {
		reports := newest
		if format != "junit" {
			reports = slices.Concat(older, newest)
		}
		problem := Replace(filepath.Join(f.path, name), func(w io.Writer) error {
			return render.Write(w, format, reports, render.TextOptions{AllFrames: allFrames})
		})
		if err == nil {
			err = problem
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write the summaries in %s: %w", f.path, err)
	}
	return nil
}

// load passes over what is no report. It masks passwords, which an earlier release did not.
func (f *Folder) load(entries []os.DirEntry, read func(io.Reader) (Contents, error)) (reports []*report.Report) {
	for _, entry := range entries {
		if file, err := os.Open(filepath.Join(f.path, entry.Name())); err == nil {
			contents, _ := read(file)
			reports = append(reports, contents.Reports...)
			_ = file.Close()
		}
	}
	for _, r := range reports {
		redact.Report(r, false)
	}
	return reports
}
