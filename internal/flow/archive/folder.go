package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pystackx/pystackx/internal/show/redact"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// Of the newest reports, the summaries count maxCounted, and can show the stacks of maxWhole.
const maxCounted, maxWhole = 10_000, 200

// A Folder holds the reports of any number of runs, also of runs at the same time.
type Folder struct {
	path string
	// hadReports is set if an earlier run had saved any when the folder was opened.
	hadReports bool
}

// OpenFolder creates a folder if need be, and checks that it can be written to.
func OpenFolder(path string) (*Folder, error) {
	err := os.MkdirAll(path, 0o777)
	if err == nil {
		err = checkFolder(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write reports to %s: %w", path, err)
	}
	entries, _ := os.ReadDir(path) // Summarise reports a folder that cannot be listed
	hadReports := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return isSavedName(e.Name()) })
	return &Folder{path: path, hadReports: hadReports}, nil
}

// Save writes a report under a name that no other has, and returns its path.
func (f *Folder) Save(r *report.Report) (path string, err error) {
	kind := "crash"
	pid := os.Getpid()
	if r.Hang != nil {
		kind = "hang"
	} else if len(r.Processes) > 0 {
		pid = r.Processes[0].PID
	}
	stem := filepath.Join(f.path, fmt.Sprintf("%s-%s-%d", time.Now().UTC().Format("20060102T150405.000Z"), kind, pid))
	err = writeIn(f.path, func(w io.Writer) error { return render.JSON(w, r) }, func(temporary string) error {
		for path = stem + ".json"; ; path = strings.TrimSuffix(path, ".json") + "+.json" {
			if err := renameToNew(temporary, path); !errors.Is(err, os.ErrExist) {
				return err
			}
		}
	})
	if err != nil {
		return "", fmt.Errorf("cannot save the report in %s: %w", f.path, err)
	}
	return path, nil
}

// Summarise writes report.md, report.html and junit.xml for all the reports in the folder, so that a job's later step
// does not erase what an earlier one found. It never replaces a file of someone else's, and returns where it wrote.
func (f *Folder) Summarise(allFrames bool, masker *redact.Masker) (written []Summary, err error) {
	// If another run saves a report meanwhile, ours may replace that run's fuller summaries. So look again afterwards.
	// A run that keeps on saving will have the last word itself.
	const rounds = 3
	var summarised []os.DirEntry
	for round := range rounds {
		var entries []os.DirEntry
		entries, err = f.list()
		if err != nil || round > 0 && len(entries) == len(summarised) {
			break
		}
		summarised = entries
		written, err = f.writeSummaries(entries, allFrames, masker)
		if err != nil {
			break
		}
	}
	if err != nil {
		return written, fmt.Errorf("cannot write the summaries in %s: %w", f.path, err)
	}
	return written, nil
}

// list returns the files that may be reports, in order of name. Other programs' JSON must not crowd them out.
func (f *Folder) list() ([]os.DirEntry, error) {
	entries, err := os.ReadDir(f.path)
	saved := regexp.MustCompile(savedName)
	return slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		if !e.Type().IsRegular() || filepath.Ext(e.Name()) != ".json" {
			return true
		}
		return !saved.MatchString(e.Name()) && IsForeign(filepath.Join(f.path, e.Name()))
	}), err
}

func (f *Folder) writeSummaries(entries []os.DirEntry, allFrames bool, masker *redact.Masker) (written []Summary, err error) {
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
			seen[bugs[0].Signature] = true
			brief = f.load(entries[i:i+1], Load)
		}
		older = append(older, brief...)
	}
	slices.Reverse(older)
	// An earlier run may have left its reports unmasked.
	masker.Mask(&newest)
	masker.Mask(&older)
	for _, kind := range summaryKinds() {
		reports := newest
		if kind.format != "junit" {
			reports = slices.Concat(older, newest)
		}
		summary, problem := f.writeSummary(kind, reports, allFrames)
		if problem == nil {
			written = append(written, summary)
		}
		err = cmp.Or(err, problem)
	}
	return written, err
}

// load passes over what is no report.
func (f *Folder) load(entries []os.DirEntry, read func(io.Reader) (Contents, error)) (reports []*report.Report) {
	for _, entry := range entries {
		if file, err := os.Open(filepath.Join(f.path, entry.Name())); err == nil {
			contents, _ := read(file)
			reports = append(reports, contents.Reports...)
			_ = file.Close()
		}
	}
	return reports
}
