package archive

import (
	"fmt"
	"iter"
	"os"
	"runtime"
	"slices"
	"unique"

	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/report"
)

// A Batch is the reports that are about to be merged.
type Batch struct {
	Reports []*report.Report
	// Warnings say what was skipped, and why.
	Warnings []string
	// Unread are the files that may have had a bug which is in none of the reports.
	Unread []string
}

// A loadedFile has contents, or an error.
type loadedFile struct {
	path     string
	contents Contents
	err      error
}

// LoadAll reads the reports in some files and folders. A file that cannot be read costs a warning.
func LoadAll(paths []string) Batch {
	var files []loadedFile
	for path, err := range Files(paths, isJSON) {
		files = append(files, loadedFile{path: path, err: err})
	}
	work.InParallel(len(files), runtime.GOMAXPROCS(0), func(indexes iter.Seq[int]) {
		for i := range indexes {
			file := &files[i]
			if file.err == nil {
				file.contents, file.err = loadFile(file.path)
			}
		}
	})
	var batch Batch
	for _, file := range files {
		isForeign := file.err != nil && !slices.Contains(paths, file.path) && IsForeign(file.path)
		batch.add(file, isForeign)
	}
	return batch
}

func (b *Batch) add(file loadedFile, isForeign bool) {
	switch {
	case isForeign:
		b.warnf("skipped %s: it is not a report of pystackx", file.path)
	case file.err != nil:
		b.warnf("skipped %s: %v", file.path, WithoutPath(file.err))
	case file.contents.Partial:
		b.warnf("skipped a damaged report in %s", file.path)
	case file.contents.OtherLines > 0:
		b.warnf("skipped lines of %s that are no report: %d", file.path, file.contents.OtherLines)
	}
	isUnreadable := file.err != nil && !isForeign
	hasLost := func(r *report.Report) bool { return LostInMerging(r) != "" }
	if isUnreadable || file.contents.Partial || slices.ContainsFunc(file.contents.Reports, hasLost) {
		b.Unread = append(b.Unread, file.path)
	}
	nameHosts(file)
	b.Reports = append(b.Reports, file.contents.Reports...)
}

func (b *Batch) warnf(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

// nameHosts lets a file's name stand in for the host, which the first release did not save. Without a host, the ids of
// two reports might collide.
func nameHosts(file loadedFile) {
	for i, r := range file.contents.Reports {
		host := file.path
		if len(file.contents.Reports) > 1 {
			host = fmt.Sprintf("%s, report %d", file.path, i+1)
		}
		for _, p := range r.All() {
			if p.Host == "" {
				p.Host = host
			}
		}
	}
}

func loadFile(path string) (Contents, error) {
	file := os.Stdin
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return Contents{}, err
		}
		defer func() { _ = opened.Close() }()
		file = opened
	}
	contents, err := Load(file)
	for _, r := range contents.Reports {
		Compact(r)
	}
	return contents, err
}

// Compact saves memory. The frames of a loaded report then share their sites, as they do in a report that was read from
// processes, and the report shares its texts with other reports.
func Compact(r *report.Report) {
	sites := map[siteKey]*report.Site{}
	for _, p := range r.All() {
		for i := range p.Modules {
			intern(&p.Modules[i].Path, &p.Modules[i].BuildID)
		}
		for _, t := range p.Threads {
			// Decoding leaves spare capacity.
			t.Frames = append(make([]report.Frame, 0, len(t.Frames)), t.Frames...)
			for i := range t.Frames {
				f := &t.Frames[i]
				key := keyOf(f.Site)
				if sites[key] == nil {
					sites[key] = f.Site
					intern(&f.Function, &f.Qualname, &f.Symbol, &f.File, &f.Source, &f.Module)
				}
				f.Site = sites[key]
			}
		}
	}
}

// A siteKey has a site's pc by value, since equal sites point to different copies of the pc.
type siteKey struct {
	site  report.Site
	hasPC bool
	pc    report.Addr
}

func keyOf(site *report.Site) siteKey {
	key := siteKey{site: *site}
	if site.PC != nil {
		key.hasPC = true
		key.pc = *site.PC
		key.site.PC = nil
	}
	return key
}

func intern(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}
