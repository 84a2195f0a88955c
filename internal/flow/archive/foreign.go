package archive

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/pystackx/pystackx/internal/sys/wholefile"
	"github.com/pystackx/pystackx/report"
)

// The patterns are compiled when they are needed, so that they add nothing to the start of a dump.
var (
	// savedName is a name from SavedStem, also once the file has been compressed.
	savedName = lazyPattern(`^\d{8}T\d{6}\.\d{3}Z-(crash|hang)-\d+\+*\.json(\.(gz|zst|xz|lz4|bz2))?$`)
	// reportTrace is text from the start of a report, or from one of its frames.
	reportTrace = lazyPattern(`"schema":\s*\d|"unwound_by":|"paired_by":`)
	// foreignOpening begins a list, a comment, or an object with its first key.
	foreignOpening = lazyPattern(`^(\[|\{?\s*/[/*]|\{\s*"([^"]*)"\s*:)`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// SavedStem returns the name under which "run" saves a report, less its ending. Such names sort by time.
func SavedStem(r *report.Report, now time.Time) string {
	kind := "crash"
	pid := os.Getpid()
	if r.Hang != nil {
		kind = "hang"
	} else if len(r.Processes) > 0 {
		pid = r.Processes[0].PID
	}
	return fmt.Sprintf("%s-%s-%d", now.UTC().Format("20060102T150405.000Z"), kind, pid)
}

// IsSavedName reports whether "run" has named a file.
func IsSavedName(name string) bool { return savedName().MatchString(name) }

// MayBeReport goes by a file's name. A run that is killed while it saves a report leaves the report under a hidden name.
func MayBeReport(name string) bool {
	return isJSON(name) || strings.HasPrefix(name, wholefile.TemporaryPrefix) || IsSavedName(name)
}

// IsForeign is true of a file that is plainly no report, such as a test runner's JSON.
// It is false of a file that may be a report, even if that report is cut short, damaged or too new.
func IsForeign(path string) bool {
	name := filepath.Base(path)
	if IsSavedName(name) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	text, err := ReadText(file)
	return err == nil && isForeignText(name, skipBlanks(text))
}

func isForeignText(name string, text []byte) bool {
	if json.Valid(text) {
		return isForeignDocument(text)
	}
	if hasPartOfReport(text) {
		return false
	}
	// Anything else may be a log, which has no report if nothing went wrong.
	if !strings.EqualFold(filepath.Ext(name), ".json") {
		return true
	}
	opening := foreignOpening().FindSubmatch(text)
	if opening == nil {
		return false
	}
	// One of these keys comes first in a report whose keys a tool has sorted.
	switch string(opening[2]) {
	case "findings", "followed", "hang", "merged", "merged_hangs", "processes":
		return false
	}
	return true
}

func isForeignDocument(text []byte) bool {
	var document struct{ Schema int }
	_ = json.Unmarshal(text, &document) // another program's "schema" may be anything
	if document.Schema > report.Schema {
		return false
	}
	return !bytes.Contains(text, []byte(`"processes"`)) || !hasPartOfReport(text)
}

// hasPartOfReport also finds a report that was cut within its first few bytes.
func hasPartOfReport(text []byte) bool {
	firstKey := []byte(`"schema":`)
	text = bytes.TrimSpace(text)
	brace := bytes.LastIndexByte(text, '{')
	beginsLine := brace == 0 || brace > 0 && text[brace-1] == '\n'
	if beginsLine && bytes.HasPrefix(firstKey, skipBlanks(text[brace+1:])) {
		return true
	}
	return reportTrace().Match(text)
}
