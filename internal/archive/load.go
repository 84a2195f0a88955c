// Package archive saves reports in a folder, and reads saved ones back.
package archive

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf16"

	"github.com/pystackx/pystackx/internal/report"
)

const maxReportSize = 1 << 30

// ReadText reads a file that a person or a Windows shell may have saved, as UTF-8.
func ReadText(input io.Reader) ([]byte, error) {
	head := make([]byte, 512)
	n, _ := io.ReadFull(input, head)
	order := map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian}[string(head[:2])]
	if order == nil && bytes.IndexByte(head[:n], 0) >= 0 {
		return nil, errors.New("it is not text")
	}
	data, err := io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(head[:n]), input), maxReportSize+1))
	if len(data) > maxReportSize {
		return nil, errors.New("it is larger than the limit of 1 GB")
	}
	if order != nil {
		units := make([]uint16, len(data)/2)
		_, _ = binary.Decode(data, order, units)
		data = []byte(string(utf16.Decode(units)))
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// Load reads a saved report.
func Load(input io.Reader) (*report.Report, error) {
	r := &report.Report{}
	if err := decode(input, r, &r.Schema); err != nil {
		return nil, err
	}
	return r, check(r)
}

// LoadVerdicts is Load without the threads, which are nearly all of a report's size.
func LoadVerdicts(input io.Reader) (*report.Report, error) {
	var brief struct {
		Schema    int
		Hang      *report.Hang
		Processes []struct {
			report.Process
			Threads skipped `json:"threads"`
		}
	}
	if err := decode(input, &brief, &brief.Schema); err != nil {
		return nil, err
	}
	r := &report.Report{Schema: brief.Schema, Hang: brief.Hang}
	if brief.Processes != nil {
		r.Processes = []*report.Process{}
	}
	for i := range brief.Processes {
		r.Processes = append(r.Processes, &brief.Processes[i].Process)
	}
	return r, check(r)
}

type skipped struct{}

func (skipped) UnmarshalJSON([]byte) error { return nil }

func decode(input io.Reader, into any, schema *int) error {
	data, err := ReadText(input)
	if err != nil {
		return fmt.Errorf("not a saved report: %w", err)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return errors.New("it is empty")
	}
	err = json.Unmarshal(data, into)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case *schema > report.Schema:
		return fmt.Errorf("its schema is %d, and this pystackx reads up to %d; upgrade pystackx", *schema, report.Schema)
	case malformed:
		return fmt.Errorf("not a saved report, or a damaged one: line %d: %w", 1+bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n")), err)
	case *schema < 1:
		return errors.New(`not a saved report: it has no "schema" number`)
	case err != nil:
		return fmt.Errorf("a damaged report: %w", err)
	}
	return nil
}

// check refuses the nulls that the rest of the program never has to expect.
func check(r *report.Report) error {
	if r.Processes == nil || slices.Contains(r.Processes, nil) {
		return errors.New(`not a report of processes: it has no "processes" list, or a null in it`)
	}
	sound := true
	isFrame := func(f *report.Frame) { sound = sound && (f == nil || f.Site != nil) }
	for _, p := range r.Processes {
		if slices.Contains(p.Threads, nil) {
			return errors.New("a damaged report: a thread is null")
		}
		for _, t := range p.Threads {
			for i := range t.Frames {
				isFrame(&t.Frames[i])
			}
		}
		for _, task := range p.Tasks {
			if task == nil {
				return errors.New("a damaged report: a task is null")
			}
			for i := range task.Frames {
				isFrame(&task.Frames[i])
			}
		}
		if p.Crash != nil {
			isFrame(p.Crash.Frame)
			isFrame(p.Crash.PythonFrame)
		}
	}
	for i := 0; r.Hang != nil && i < len(r.Hang.Stuck); i++ {
		isFrame(r.Hang.Stuck[i].PythonFrame)
	}
	for _, finding := range r.Findings {
		if finding == nil {
			return errors.New("a damaged report: a finding is null")
		}
		for _, step := range finding.Steps {
			isFrame(step.Frame)
			isFrame(step.PythonFrame)
		}
	}
	if !sound {
		return errors.New(`a damaged report: a frame has no "kind"`)
	}
	return nil
}
