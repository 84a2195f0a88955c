package symbolize

import (
	"strings"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// addCachedLines is for code that has no file, such as a notebook's cell or a doctest, whose text is kept in linecache.
func (t *Table) addCachedLines(files map[string]sourceFile) {
	const blocks = 64
	var objects *cpython.Objects
	cached := map[string][]native.Addr{}
	for key, site := range t.python {
		if files[site.File].lines != nil || site.Line <= 0 {
			continue
		}
		isSharedName := site.File == "<string>" || site.File == "<stdin>" // unrelated code has these names too
		if isSharedName || strings.HasPrefix(site.File, "<frozen ") {
			continue
		}
		if objects == nil {
			objects = t.process.Python.Objects(native.NewSnapshot(t.process.Space, blocks))
		}
		lines, known := cached[site.File]
		if !known && len(cached) < maxSourceFiles {
			lines = t.cachedLines(objects, site.File)
			cached[site.File] = lines
		}
		if site.Line <= len(lines) {
			line := objects.Text(lines[site.Line-1])
			site.Source = shorten(line)
			markCall(site, line, t.firstFrames[key])
		}
	}
}

// cachedLines takes only an entry with no time of change. Any other entry is a copy of a file, and may be of a later version.
func (t *Table) cachedLines(objects *cpython.Objects, file string) []native.Addr {
	const fieldsWithoutTime = 3 // the size, the lines and the name
	for _, interpreter := range t.process.Interpreters() {
		for _, cache := range objects.InModule(interpreter, "linecache", "cache") {
			entry := objects.Follow(objects.Item(cache, file), "*")
			if len(entry) == fieldsWithoutTime && objects.Class(entry[1]) == "list" {
				return objects.Follow(entry[1], "*")
			}
		}
	}
	return nil
}
