package archive

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// Hangs returns a report's own hang, and the other hangs of the reports that were merged into it.
// A dump that was requested is no hang.
func Hangs(r *report.Report) []*report.Hang {
	hangs := slices.Clone(r.MergedHangs)
	if r.Hang == nil || r.Hang.Reason == report.Requested {
		return hangs
	}
	hangs = slices.DeleteFunc(hangs, func(part *report.Hang) bool { return part.Signature == r.Hang.Signature })
	return append(hangs, r.Hang)
}

// LostInMerging says why a merged report may lack a bug that its parts had. It is empty if the report cannot lack a bug.
func LostInMerging(r *report.Report) string {
	if len(r.Unread) > 0 {
		return "merge skipped " + strings.Join(r.Unread, ", ") + ", wholly or in part"
	}
	recordsItsParts := r.MergedHangs != nil
	if !r.Merged || recordsItsParts {
		return ""
	}
	// An earlier release told of a skipped file only in a warning, and dropped a hang unless all the parts had hung.
	for _, warning := range r.Warnings {
		if strings.HasPrefix(warning, "skipped ") && !strings.HasPrefix(warning, "skipped lines of ") {
			return "merge " + warning
		}
	}
	someCrashed := slices.ContainsFunc(r.Processes, func(p *report.Process) bool { return p.Crash != nil })
	someDidNot := slices.ContainsFunc(r.Processes, func(p *report.Process) bool { return p.Crash == nil })
	if someCrashed && someDidNot && r.Hang == nil {
		return "it does not say whether the processes that did not crash had hung; merge its parts again"
	}
	return ""
}
