package archive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// A merged report has room for one hang, and has that only if all its parts had one. Warnings tell of the rest,
// both to its reader and to triage, and they are kept when it is merged again.
const (
	hangNote    = "it was merged from the hang "
	dumpNote    = "some of the merged reports were plain dumps, with no crash or hang"
	skipNote    = "skipped "
	linesNote   = skipNote + "lines of "
	foreignNote = ": it is not a report of pystackx"
)

// noteWhatMergingLoses adds those warnings to reports that are about to be merged.
func noteWhatMergingLoses(reports []*report.Report) {
	var hung, crashed, dumps []*report.Report
	for _, r := range reports {
		switch {
		case r.Hang != nil && r.Hang.Reason != report.Requested:
			hung = append(hung, r)
		case slices.ContainsFunc(r.Processes, hasCrashed):
			crashed = append(crashed, r)
		default:
			dumps = append(dumps, r)
		}
	}
	if len(crashed) > 0 && len(dumps) > 0 {
		dumps[0].Warnings = append(dumps[0].Warnings, dumpNote)
	}
	isAnotherHang := func(r *report.Report) bool { return r.Hang.Signature != hung[0].Hang.Signature }
	if len(hung) == len(reports) && !slices.ContainsFunc(hung, isAnotherHang) {
		return
	}
	// Merging keeps one reading of each process, so every reading of a hang's first process gets the note.
	type processID struct {
		host string
		pid  int
	}
	notes := map[processID][]string{}
	noted := map[string]bool{}
	for _, r := range hung {
		if noted[r.Hang.Signature] {
			continue
		}
		noted[r.Hang.Signature] = true
		note := fmt.Sprintf("%s%s: %s", hangNote, cmp.Or(r.Hang.Signature, "none"), r.Hang.Title)
		if len(r.Processes) == 0 {
			r.Warnings = append(r.Warnings, note)
			continue
		}
		first := processID{r.Processes[0].Host, r.Processes[0].PID}
		notes[first] = append(notes[first], note)
	}
	for _, r := range reports {
		for _, p := range r.All() {
			p.Warnings = append(p.Warnings, notes[processID{p.Host, p.PID}]...)
		}
	}
}

func hasCrashed(p *report.Process) bool { return p.Crash != nil }

// Hangs returns a report's own hang, and the other hangs of the reports that were merged into it.
// A dump that was requested is no hang.
func Hangs(r *report.Report) []*report.Hang {
	hangs := hangsInNotes(r)
	if r.Hang == nil || r.Hang.Reason == report.Requested {
		return hangs
	}
	hangs = slices.DeleteFunc(hangs, func(part *report.Hang) bool { return part.Signature == r.Hang.Signature })
	return append(hangs, r.Hang)
}

func hangsInNotes(r *report.Report) (hangs []*report.Hang) {
	warnings := slices.Clone(r.Warnings)
	for _, p := range r.Processes {
		warnings = append(warnings, p.Warnings...)
	}
	for _, warning := range warnings {
		if rest, found := strings.CutPrefix(warning, hangNote); found {
			signature, title, _ := strings.Cut(rest, ": ")
			hangs = append(hangs, &report.Hang{Signature: signature, Title: title})
		}
	}
	return hangs
}

// LostInMerging says why a merged report may lack a bug that its parts had. It is empty if the report cannot.
func LostInMerging(r *report.Report) string {
	if !r.Merged {
		return ""
	}
	for _, warning := range r.Warnings {
		harmless := strings.HasPrefix(warning, linesNote) || strings.HasSuffix(warning, foreignNote)
		if strings.HasPrefix(warning, skipNote) && !harmless {
			return "merge " + warning
		}
	}
	crashed := slices.ContainsFunc(r.Processes, hasCrashed)
	others := slices.ContainsFunc(r.Processes, func(p *report.Process) bool { return !hasCrashed(p) })
	explained := r.Hang != nil || len(hangsInNotes(r)) > 0 || slices.Contains(r.Warnings, dumpNote)
	if crashed && others && !explained {
		return "it does not say whether the processes that did not crash had hung; merge its parts again"
	}
	return ""
}
