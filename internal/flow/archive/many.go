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

// LoadAll reads the reports in some files and folders, to be merged. One that cannot be read costs a warning.
// A process with no host, as the first release saved it, gets its file's name as one, since ids may collide.
func LoadAll(paths []string) (reports []*report.Report, warnings []string) {
	type input struct {
		path     string
		contents Contents
		err      error
	}
	var inputs []input
	for path, err := range Files(paths, IsJSON) {
		inputs = append(inputs, input{path: path, err: err})
	}
	work.InParallel(len(inputs), runtime.GOMAXPROCS(0), func(indexes iter.Seq[int]) {
		for i := range indexes {
			if in := &inputs[i]; in.err == nil {
				in.contents, in.err = loadFile(in.path)
			}
		}
	})
	for _, in := range inputs {
		switch {
		case in.err != nil && !slices.Contains(paths, in.path) && IsForeign(in.path):
			warnings = append(warnings, skipNote+in.path+foreignNote)
		case in.err != nil:
			warnings = append(warnings, fmt.Sprintf("%s%s: %v", skipNote, in.path, WithoutPath(in.err)))
		case in.contents.Partial:
			warnings = append(warnings, skipNote+"a damaged report in "+in.path)
		case in.contents.OtherLines > 0:
			warnings = append(warnings, fmt.Sprintf("%s%s that are no report: %d", linesNote, in.path, in.contents.OtherLines))
		}
		for n, r := range in.contents.Reports {
			for _, p := range r.All() {
				if p.Host == "" && len(in.contents.Reports) > 1 {
					p.Host = fmt.Sprintf("%s, report %d", in.path, n+1)
				} else if p.Host == "" {
					p.Host = in.path
				}
			}
			reports = append(reports, r)
		}
	}
	noteWhatMergingLoses(reports)
	return reports, warnings
}

func loadFile(path string) (contents Contents, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return contents, err
		}
		defer func() { _ = file.Close() }()
	}
	contents, err = Load(file)
	for _, r := range contents.Reports {
		Compact(r)
	}
	return contents, err
}

// Compact has a loaded report share its sites, as one that was read from processes does, and its texts with other reports.
func Compact(r *report.Report) {
	type key struct {
		site report.Site
		pc   report.Addr
	}
	share := func(texts ...*string) {
		for _, text := range texts {
			*text = unique.Make(*text).Value()
		}
	}
	sites := map[key]*report.Site{}
	for _, p := range r.All() {
		for i := range p.Modules {
			share(&p.Modules[i].Path, &p.Modules[i].BuildID)
		}
		for _, t := range p.Threads {
			t.Frames = append(make([]report.Frame, 0, len(t.Frames)), t.Frames...)
			for i := range t.Frames {
				f := &t.Frames[i]
				k := key{site: *f.Site}
				if k.site.PC != nil {
					k.pc = *f.PC + 1
					k.site.PC = nil
				}
				if sites[k] == nil {
					sites[k] = f.Site
					share(&f.Function, &f.Qualname, &f.Symbol, &f.File, &f.Source, &f.Module)
				}
				f.Site = sites[k]
			}
		}
	}
}
