package archive

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// The patterns are compiled when they are needed, so that they add nothing to the start of a dump.
const (
	// savedName is the name that Folder.Save gives, also once the file has been compressed.
	savedName = `^\d{8}T\d{6}\.\d{3}Z-(crash|hang)-\d+\+*\.json(\.(gz|zst|xz|lz4|bz2))?$`
	// reportTrace is text from the start of a report, or from one of its frames.
	reportTrace = `"schema":\s*\d|"unwound_by":|"paired_by":`
	// foreignOpening begins a list, a comment, or an object with its first key.
	foreignOpening = `^(\[|\{?\s*/[/*]|\{\s*"([^"]*)"\s*:)`
)

// MayBeReport goes by a file's name. A run that is killed while it saves a report leaves that under a hidden one.
func MayBeReport(name string) bool {
	return IsJSON(name) || strings.HasPrefix(name, temporaryPrefix) || isSavedName(name)
}

func isSavedName(name string) bool {
	if !strings.Contains(name, "Z-crash-") && !strings.Contains(name, "Z-hang-") {
		return false
	}
	return regexp.MustCompile(savedName).MatchString(name)
}

// IsForeign is true of a file that is plainly no report, such as a test runner's JSON.
// It is false of one that may be a report, even one that is cut short, damaged or too new.
func IsForeign(path string) bool {
	name := filepath.Base(path)
	if isSavedName(name) {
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
	opening := regexp.MustCompile(foreignOpening).FindSubmatch(text)
	if opening == nil {
		return false
	}
	// One of these comes first in a report whose keys a tool has sorted.
	switch string(opening[2]) {
	case "findings", "followed", "hang", "merged", "processes":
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
	return regexp.MustCompile(reportTrace).Match(text)
}
