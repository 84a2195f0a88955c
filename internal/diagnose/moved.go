// Package diagnose has the names that are moving to its folders.
package diagnose

import (
	"github.com/pystackx/pystackx/internal/diagnose/hang"
	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/diagnose/verdict"
	"github.com/pystackx/pystackx/report"
)

// Rules is [owner.Rules].
type Rules = owner.Rules

// These are in hang and verdict.
var (
	Hang          = hang.Conclude
	Unseen        = verdict.Unseen
	IsOrderlyExit = verdict.IsOrderlyExit
	IsLeakCheck   = verdict.IsLeakCheck
)

// Merge is [hang.Merge] with no rules.
func Merge(reports []*report.Report) *report.Report { return hang.Merge(reports, Rules{}) }

// Again draws a saved report's conclusions anew.
func Again(r *report.Report, rules Rules) {
	owner.Classify(r, rules)
	for _, process := range r.Processes {
		if !process.FromFirstRelease {
			verdict.Revise(process, rules)
		}
	}
	hang.Revise(r, rules)
}
