// Package triage groups saved reports and cores by signature.
package triage

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/report"
)

// A Reader says how to get a verdict from each kind of file.
type Reader struct {
	Core func(*os.File) (*report.Report, error)
	// Revise, if set, may change a saved report's verdict. It is called on several goroutines.
	Revise func(*report.Report)
}

// A sighting is one crash or hang.
type sighting struct {
	signature, title string
	tests, previous  []string
	time             time.Time
}

type input struct {
	path       string
	sightings  []sighting
	otherLines int
	// lacks says why a file that was read may have had a further bug.
	lacks string
	err   error
}

// Coverage says how much of the input the groups stand for.
type Coverage struct {
	// Read counts the files that gave a report.
	Read int
	// Unread are the paths that may hold a bug which is in no group. Other programs' files in a folder are not among them.
	Unread []string
}

// Group reads files and folders. The result's warnings say why each unread path is so.
func Group(paths []string, reader Reader) (result *report.Triage, coverage Coverage) {
	var inputs []*input
	for path, err := range archive.Files(paths, isCandidate) {
		inputs = append(inputs, &input{path: path, err: err})
	}
	next := make(chan *input)
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() {
			for in := range next {
				in.err = in.read(reader)
			}
		})
	}
	for _, in := range inputs {
		if in.err == nil {
			next <- in
		}
	}
	close(next)
	workers.Wait()

	result = &report.Triage{Schema: report.Schema, Groups: []*report.Group{}}
	groups := map[string]*report.Group{}
	named := map[string]bool{}
	for _, path := range paths {
		named[path] = true
	}
	for _, in := range inputs {
		if in.err != nil {
			result.Warnings = append(result.Warnings, fmt.Sprintf("skipped %s: %v", in.path, archive.WithoutPath(in.err)))
			if named[in.path] || !isForeign(in.path) {
				coverage.Unread = append(coverage.Unread, in.path)
			}
			continue
		}
		coverage.Read++
		if in.lacks != "" {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s is not whole: %s", in.path, in.lacks))
			coverage.Unread = append(coverage.Unread, in.path)
		}
		if in.otherLines > 0 {
			result.Warnings = append(result.Warnings,
				fmt.Sprintf("skipped lines of %s that are no report: %d", in.path, in.otherLines))
		}
		for _, s := range in.sightings {
			if groups[s.signature] == nil {
				groups[s.signature] = &report.Group{Signature: s.signature, Title: s.title}
				result.Groups = append(result.Groups, groups[s.signature])
			}
			s.addTo(groups[s.signature], in.path)
		}
	}
	for _, g := range result.Groups {
		slices.Sort(g.Tests)
		g.Tests = slices.Compact(g.Tests)
		slices.Sort(g.PreviousSignatures)
		g.PreviousSignatures = slices.Compact(g.PreviousSignatures)
	}
	slices.SortFunc(result.Groups, func(a, b *report.Group) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Signature, b.Signature)) })
	return result, coverage
}

func (s sighting) addTo(g *report.Group, path string) {
	g.Count, g.Reports = g.Count+1, append(g.Reports, path)
	g.Tests = append(g.Tests, slices.DeleteFunc(s.tests, func(test string) bool { return test == "" })...)
	for _, previous := range s.previous {
		if previous != "" && previous != g.Signature {
			g.PreviousSignatures = append(g.PreviousSignatures, previous)
		}
	}
	if !s.time.IsZero() && (g.FirstSeen.IsZero() || s.time.Before(g.FirstSeen)) {
		g.FirstSeen = s.time
	}
	if s.time.After(g.LastSeen) {
		g.LastSeen = s.time
	}
}

func (in *input) read(reader Reader) error {
	file := os.Stdin
	if in.path != "-" {
		var err error
		if file, err = os.Open(in.path); err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
	}
	load := archive.LoadVerdicts
	if reader.Revise != nil {
		load = archive.Load
	}
	contents, err := load(file)
	if err != nil && !archive.MayBeReport(filepath.Base(in.path)) && rewind(file) {
		contents.Reports = make([]*report.Report, 1)
		contents.Reports[0], err = reader.Core(file)
		reader.Revise = nil
		if err == nil {
			in.lacks = truncationOf(contents.Reports[0])
		}
	}
	if err != nil {
		return err
	}
	in.otherLines = contents.OtherLines
	if contents.Partial {
		in.lacks = "its other lines have parts of a report"
	}
	for _, r := range contents.Reports {
		in.lacks = cmp.Or(in.lacks, archive.LostInMerging(r))
		found := sightingsIn(r)
		if reader.Revise != nil {
			saved := found
			reader.Revise(r)
			found = sightingsIn(r)
			for i := range min(len(found), len(saved)) {
				found[i].previous = append(found[i].previous, saved[i].previous...)
			}
		}
		in.sightings = append(in.sightings, found...)
	}
	return nil
}

func rewind(file *os.File) bool {
	_, err := file.Seek(0, io.SeekStart)
	return err == nil
}

func sightingsIn(r *report.Report) (sightings []sighting) {
	var when time.Time
	for _, p := range r.All() {
		when = p.Time
		if p.Crash != nil {
			title := cmp.Or(p.Crash.Title, string(p.Crash.Kind), p.Crash.Signal)
			sightings = append(sightings, sighting{
				signature: cmp.Or(p.Crash.Signature, "none"), title: title, tests: []string{p.Crash.Test},
				previous: []string{p.Crash.PreviousSignature}, time: p.Time,
			})
		}
	}
	hangs := archive.MergedHangs(r)
	if r.Hang != nil && r.Hang.Reason != report.Requested {
		hangs = slices.DeleteFunc(hangs, func(part *report.Hang) bool { return part.Signature == r.Hang.Signature })
		hangs = append(hangs, r.Hang)
	}
	for _, hang := range hangs {
		s := sighting{
			signature: cmp.Or(hang.Signature, "none"), title: "hang, " + hang.Title,
			previous: []string{hang.PreviousSignature}, time: when,
		}
		for _, stuck := range hang.Stuck {
			s.tests = append(s.tests, stuck.Test)
		}
		sightings = append(sightings, s)
	}
	return sightings
}
