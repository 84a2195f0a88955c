package symbolize

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// NamePackages gives each site that lies in site-packages the name and version of what installed it.
func (t *Table) NamePackages(ctx context.Context) {
	// The keys are a folder of packages, and then a path inside the folder.
	sites := map[string]map[string][]*report.Site{}
	for site := range t.sites() {
		file := site.Module
		if site.Kind == report.Python {
			file = site.File
		}
		if dir, inside, found := known.SplitAtPackages(file); found {
			if sites[dir] == nil {
				sites[dir] = map[string][]*report.Site{}
			}
			sites[dir][inside] = append(sites[dir][inside], site)
		}
	}
	for dir, unclaimed := range sites {
		likely, others := recordsIn(dir, t.process.Space.ListDirectory(dir), maps.Keys(unclaimed))
		for _, records := range [][]string{likely, others} {
			t.claim(ctx, records, unclaimed)
		}
	}
}

func (t *Table) sites() iter.Seq[*report.Site] {
	all := slices.Collect(maps.Values(t.python))
	for _, chain := range t.native {
		all = append(all, chain...)
	}
	return slices.Values(all)
}

// recordsIn returns the files that say what each package has installed. A record is likely if its package has the name
// of a wanted file's top folder.
func recordsIn(dir string, entries []string, files iter.Seq[string]) (likely, others []string) {
	tops := map[string]bool{}
	for file := range files {
		tops[strings.Trim(strings.ToLower(topLevel(file)), "_")] = true
	}
	for _, entry := range entries {
		record, found := map[string]string{".dist-info": "RECORD", ".egg-info": "top_level.txt"}[path.Ext(entry)]
		if !found {
			continue
		}
		if name, _ := nameAndVersion(entry); tops[strings.ToLower(name)] {
			likely = append(likely, path.Join(dir, entry, record))
		} else {
			others = append(others, path.Join(dir, entry, record))
		}
	}
	return likely, others
}

func topLevel(file string) string { return file[:strings.IndexAny(file+"/", "/.")] }

// nameAndVersion reads a folder's name such as "torch-2.9.1.dist-info" and "six-1.16.0-py3.11.egg-info".
func nameAndVersion(folder string) (name, version string) {
	name, rest, _ := strings.Cut(strings.TrimSuffix(folder, path.Ext(folder)), "-")
	version, _, _ = strings.Cut(rest, "-")
	return name, version
}

// claim names the sites whose files are in the records, and takes those files out of unclaimed.
func (t *Table) claim(ctx context.Context, records []string, unclaimed map[string][]*report.Site) {
	if len(unclaimed) == 0 {
		return
	}
	wanted := map[string]bool{}
	files := slices.Collect(maps.Keys(unclaimed))
	for _, record := range records {
		wanted[record] = path.Base(record) == "RECORD"
	}
	listed := readSources(ctx, t.process, wanted, func(record *os.File, listsFiles bool) []string {
		text, _ := readStart(record)
		text = slices.Concat([]byte("\n"), text, []byte("\n"))
		return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
			if listsFiles {
				return !bytes.Contains(text, []byte("\n"+file+","))
			}
			return !bytes.Contains(text, []byte("\n"+topLevel(file)+"\n"))
		})
	})
	owners := map[string][]string{}
	for record, files := range listed {
		for _, file := range files {
			owners[file] = append(owners[file], path.Base(path.Dir(record)))
		}
	}
	for file, folders := range owners {
		// A failed upgrade leaves two records, and nothing says which is true.
		if len(folders) == 1 {
			for _, site := range unclaimed[file] {
				site.Package, site.PackageVersion = nameAndVersion(folders[0])
			}
		}
		delete(unclaimed, file)
	}
}
