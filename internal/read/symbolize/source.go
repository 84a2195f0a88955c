package symbolize

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
)

const (
	maxSourceFile   = 16 << 20
	maxSharedSource = 256 << 10
	maxSourceFiles  = 512
	maxSourceLine   = 400
	maxSourceLines  = 1 << 20
	// sourceDeadline is for all the files together.
	sourceDeadline = 3 * time.Second
)

// A sourceFile is the lines of a file, and whether it is newer than the code may be.
type sourceFile struct {
	lines []string
	newer bool
}

func (t *Table) addSourceLines(ctx context.Context) {
	const checkBlocks = 64
	p := t.process
	sites := t.python
	wanted := map[string]int{} // the last line
	for _, site := range sites {
		if site.Line > 0 && !strings.HasPrefix(site.File, "<") {
			wanted[site.File] = max(wanted[site.File], site.Line)
		}
	}
	files := readSources(ctx, p, wanted, func(file *os.File, last int) sourceFile {
		lines, changed := readLines(p.Memo, file, last)
		newer := !p.Info.SourcesAsOf.IsZero() && changed.After(p.Info.SourcesAsOf)
		return sourceFile{lines, newer}
	})
	t.addCachedLines(files)
	// A running process may have loaded the file after it changed. A dead process cannot have.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if files[name].newer && !p.Info.Dumped.IsZero() {
			p.Warnings.Addf("%s has changed since the core was written, so its source lines may not be the ones that ran", name)
		}
	}
	// An older file can take a newer file's place, as in a rollback, so the time is not enough.
	mem := native.NewSnapshot(p.Space, checkBlocks)
	for key, site := range sites {
		file := files[site.File]
		if site.Line <= 0 || file.lines == nil {
			continue
		}
		if site.Line <= len(file.lines) {
			site.Source = shorten(file.lines[site.Line-1])
		}
		site.SourceChanged = file.newer || p.Python.Contradicts(mem, key.code, site.Line, file.lines)
		if site.Line <= len(file.lines) && !site.SourceChanged {
			markCall(site, file.lines[site.Line-1], t.firstFrames[key])
		}
	}
}

// readSources opens the files that are wanted, and returns what read makes of the files that answer in time.
func readSources[Want, Found any](
	ctx context.Context, p *capture.Process, wanted map[string]Want, read func(*os.File, Want) Found,
) map[string]Found {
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
		_ = work.Guard(func() {
			files, unanswered := p.Space.OpenSources(names)
			if len(unanswered) > 0 {
				p.Warnings.Addf("%v; source lines are missing from %d files in all", unanswered[0], len(unanswered))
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
	deadline := time.After(sourceDeadline)
	for {
		select {
		case file, more := <-results:
			if !more {
				return files
			}
			files[file.name] = file.found
		case <-ctx.Done():
			return files
		case <-deadline:
			p.Warnings.Addf("some source lines are missing: their files took more than %v to read", sourceDeadline)
			return files
		}
	}
}

// readLines reads a small file once for all the processes that may open it.
func readLines(memo *work.Memo, file *os.File, count int) ([]string, time.Time) {
	type identity struct {
		device, inode uint64
		changed       syscall.Timespec
	}
	var stat syscall.Stat_t
	if memo == nil || syscall.Fstat(int(file.Fd()), &stat) != nil || stat.Size > maxSharedSource {
		text, changed := readStart(file)
		return firstLines(text, count), changed
	}
	lines := work.Remember(memo, identity{stat.Dev, stat.Ino, stat.Ctim}, func() []string {
		text, _ := readStart(file)
		return firstLines(text, len(text)+1)
	})
	return lines[:min(len(lines), count)], time.Unix(stat.Mtim.Unix())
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

// firstLines counts lines as Python does: each ends in LF, CRLF or CR.
func firstLines(data []byte, count int) []string {
	end := 0
	for n := 0; n <= count && end < len(data); n++ { // one more, for UTF-16's second byte
		line, _, _ := bytes.Cut(data[end:], []byte("\n"))
		end = min(end+len(line)+1, len(data))
	}
	text := decodeSource(data[:end])
	// Source never holds a NUL. This is a compiled or an archived module.
	if strings.IndexByte(text, 0) >= 0 {
		return nil
	}
	if strings.IndexByte(text, '\r') >= 0 {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	lines := strings.SplitN(text, "\n", min(count, maxSourceLines, strings.Count(text, "\n"))+1)
	return lines[:min(len(lines), count, maxSourceLines)]
}

// shorten makes a line fit to be shown.
func shorten(line string) string {
	line = strings.ToValidUTF8(strings.TrimSpace(line), "\ufffd")
	if len(line) > maxSourceLine {
		return strings.ToValidUTF8(line[:maxSourceLine], "") + "…"
	}
	return strings.Clone(line)
}
