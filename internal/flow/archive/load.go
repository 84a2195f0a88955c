// Package archive reads saved reports back, and tells them from other programs' files.
//
// It only reads the files that it is given, and trusts nothing in them. Begin with [Load].
package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pystackx/pystackx/report"
)

const maxReportSize = 1 << 30

// ReadText reads a file that a person or a Windows shell may have saved, as UTF-8.
func ReadText(input io.Reader) ([]byte, error) {
	text := bufio.NewReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	// A core is turned away before all of it has been read.
	if head, _ := text.Peek(512); bytes.IndexByte(head, 0) >= 0 {
		return nil, errors.New("it is not text")
	}
	data, err := io.ReadAll(io.LimitReader(text, maxReportSize+1))
	if len(data) > maxReportSize {
		return nil, errors.New("it is larger than the limit of 1 GB")
	}
	return data, err
}

// Contents are the reports in one file: a single saved report, several from "show --json", or the log of "run --json".
type Contents struct {
	Reports []*report.Report
	// OtherLines counts the lines around the reports that pystackx did not write.
	OtherLines int
	// Partial is set if those lines have parts of another report, as when a log has put a time before each.
	Partial bool
}

// Load reads all the reports in a file.
func Load(input io.Reader) (Contents, error) {
	return load(input, func(decoder *json.Decoder) (*report.Report, error) {
		r := &report.Report{}
		return r, decoder.Decode(r)
	})
}

// LoadVerdicts is Load without the threads, which are nearly all of a report's size.
func LoadVerdicts(input io.Reader) (Contents, error) {
	return load(input, func(decoder *json.Decoder) (*report.Report, error) {
		var brief struct {
			report.Report
			Processes []struct {
				report.Process
				Threads skipped `json:"threads"`
			} `json:"processes"`
		}
		err := decoder.Decode(&brief)
		r := &brief.Report
		if brief.Processes != nil {
			r.Processes = []*report.Process{}
		}
		for i := range brief.Processes {
			r.Processes = append(r.Processes, &brief.Processes[i].Process)
		}
		return r, err
	})
}

type skipped struct{}

func (skipped) UnmarshalJSON([]byte) error { return nil }

// A decodeFunc returns what it could read of a report, also with an error.
type decodeFunc func(*json.Decoder) (*report.Report, error)

func load(input io.Reader, decode decodeFunc) (Contents, error) {
	data, err := ReadText(input)
	if err != nil {
		return Contents{}, fmt.Errorf("not a saved report: %w", err)
	}
	var contents Contents
	var firstProblem error
	var otherText []byte
	for rest := skipBlanks(data); len(rest) > 0; rest = skipBlanks(rest) {
		decoder := json.NewDecoder(bytes.NewReader(rest))
		r, err := decode(decoder)
		knownSchema := r.Schema >= 1 && r.Schema <= report.Schema
		start := len(data) - len(rest)
		switch {
		case err == nil && knownSchema:
			if err := check(r); err != nil {
				return Contents{}, err
			}
			markFirstRelease(r)
			contents.Reports = append(contents.Reports, r)
			rest = rest[decoder.InputOffset():]
		case r.Schema > 0 || beginsReport(rest):
			return Contents{}, explain(err, r.Schema, data, start)
		default:
			if firstProblem == nil {
				firstProblem = explain(err, r.Schema, data, start)
			}
			next, lines := skipToReport(rest)
			otherText = append(otherText, rest[:len(rest)-len(next)]...)
			contents.OtherLines += lines
			rest = next
		}
	}
	if len(contents.Reports) == 0 {
		return Contents{}, cmp.Or(firstProblem, errors.New("it is empty"))
	}
	contents.Partial = contents.OtherLines > 0 && hasPartOfReport(otherText)
	return contents, nil
}

// markFirstRelease goes by the modules, which every later release saves. The report's version would not do, as a merged
// report may have processes of several releases.
func markFirstRelease(r *report.Report) {
	for _, p := range r.All() {
		p.FromFirstRelease = len(p.Modules) == 0
	}
}

// skipBlanks takes byte order marks too, since a mark may stand between two files that were joined.
func skipBlanks(text []byte) []byte { return bytes.TrimLeft(text, " \t\r\n\ufeff") }

func beginsReport(text []byte) bool {
	members, isObject := bytes.CutPrefix(text, []byte("{"))
	return isObject && bytes.HasPrefix(skipBlanks(members), []byte(`"schema"`))
}

// skipToReport goes to the next line that begins a report. It counts the lines, less run's own notes and workflow commands.
func skipToReport(text []byte) (rest []byte, lines int) {
	for len(text) > 0 && !beginsReport(text) {
		var line []byte
		line, text, _ = bytes.Cut(text, []byte("\n"))
		isOurs := bytes.HasPrefix(line, []byte("pystackx: ")) || bytes.HasPrefix(line, []byte("::"))
		if !isOurs && len(skipBlanks(line)) > 0 {
			lines++
		}
	}
	return text, lines
}

// explain says why the text from an offset on is no report.
func explain(err error, schema int, data []byte, start int) error {
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	damagedAt := func(offset int, cause error) error {
		line := 1 + bytes.Count(data[:min(max(offset, 0), len(data))], []byte("\n"))
		return fmt.Errorf("not a saved report, or a damaged one: line %d: %w", line, cause)
	}
	switch {
	case schema > report.Schema:
		return fmt.Errorf("its schema is %d, and this pystackx reads up to %d; upgrade pystackx", schema, report.Schema)
	case malformed:
		return damagedAt(start+int(syntax.Offset)-1, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return damagedAt(len(data), errors.New("unexpected end of JSON input"))
	case schema < 1:
		return errors.New(`not a saved report: it has no "schema" number`)
	}
	return fmt.Errorf("a damaged report: %w", err)
}
