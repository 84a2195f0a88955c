package inspect

import (
	"bytes"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pystackx/pystackx/internal/report"
)

const (
	maxSourceFile  = 16 << 20
	maxSourceFiles = 512
	maxSourceLine  = 400
	// sourceDeadline is for all the files together.
	sourceDeadline = 3 * time.Second
)

type sourceFile struct {
	lines   map[int]string
	changed bool
}

func (in *inspection) addSourceLines(sites []*report.Site) {
	wanted := map[string][]int{}
	for _, site := range sites {
		if site.Line > 0 && !strings.HasPrefix(site.File, "<") {
			wanted[site.File] = append(wanted[site.File], site.Line)
		}
	}
	files := readSources(in, wanted, func(file *os.File, numbers []int) sourceFile {
		text, changed := readStart(file)
		return sourceFile{pickLines(text, numbers), !in.info.SourcesAsOf.IsZero() && changed.After(in.info.SourcesAsOf)}
	})
	// A running process may have loaded the file after it changed. A dead one cannot have.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if files[name].changed && !in.info.Dumped.IsZero() {
			in.warnf("%s has changed since the core was written, so its source lines may not be the ones that ran", name)
		}
	}
	for _, site := range sites {
		file := files[site.File]
		site.Source, site.SourceChanged = file.lines[site.Line], file.changed
	}
}

// readSources opens the files that are wanted, and returns what read makes of those that answer in time.
func readSources[Want, Found any](in *inspection, wanted map[string]Want, read func(*os.File, Want) Found) map[string]Found {
	if len(wanted) == 0 {
		return nil
	}
	type result struct {
		name  string
		found Found
	}
	names := slices.Sorted(maps.Keys(wanted))
	names = names[:min(len(names), maxSourceFiles)]
	results := make(chan result, len(names))
	go func() {
		defer close(results)
		_ = guard(func() {
			files, unanswered := in.space.OpenSources(names)
			if len(unanswered) > 0 {
				in.warnf("%v; source lines are missing from %d files in all", unanswered[0], len(unanswered))
			}
			for i, file := range files {
				if file != nil {
					results <- result{names[i], read(file, wanted[names[i]])}
					_ = file.Close()
				}
			}
		})
	}()
	files := map[string]Found{}
	for deadline := time.After(sourceDeadline); ; {
		select {
		case file, more := <-results:
			if !more {
				return files
			}
			files[file.name] = file.found
		case <-deadline:
			in.warnf("some source lines are missing: their files took more than %v to read", sourceDeadline)
			return files
		}
	}
}

func readStart(file *os.File) (text []byte, changed time.Time) {
	stat, err := file.Stat()
	if err != nil {
		return nil, changed
	}
	text = make([]byte, min(stat.Size(), maxSourceFile))
	n, _ := io.ReadFull(file, text)
	return text[:n], stat.ModTime()
}

// pickLines counts lines as Python does: each ends in LF, CRLF or CR.
func pickLines(text []byte, numbers []int) map[int]string {
	picked := map[int]string{}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	// Source never holds a NUL. This is a compiled or an archived module.
	if bytes.IndexByte(text, 0) >= 0 {
		return picked
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	number, latin1 := 0, false
	for line := range bytes.Lines(text) {
		if number++; len(numbers) == 0 {
			break
		}
		latin1 = latin1 || number <= 2 && declaresLatin1(line)
		if number == numbers[0] {
			picked[number], numbers = decodeLine(bytes.TrimSpace(line), latin1), numbers[1:]
		}
	}
	return picked
}

func declaresLatin1(line []byte) bool {
	_, encoding, declared := strings.Cut(strings.ToLower(string(line[:min(len(line), maxSourceLine)])), "coding")
	words := strings.Fields(strings.NewReplacer("-", "", "_", "", ":", " ", "=", " ").Replace(encoding))
	return declared && bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) && len(words) > 0 && (words[0] == "latin1" || words[0] == "iso88591")
}

func decodeLine(line []byte, latin1 bool) string {
	var text []byte
	for len(line) > 0 && len(text) < maxSourceLine {
		r, size := utf8.DecodeRune(line)
		if latin1 {
			r, size = rune(line[0]), 1
		}
		text, line = utf8.AppendRune(text, r), line[size:]
	}
	if len(line) > 0 {
		return string(text) + "…"
	}
	return string(text)
}
