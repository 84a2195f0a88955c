// Package saved brings a project's rules, and the names that have since become available, to saved reports.
//
// It reads pyproject.toml and the libraries and servers that it is given, and changes reports only in memory.
// Begin with [Reviser.Revise].
package saved

import (
	"context"
	"slices"

	"github.com/pystackx/pystackx/internal/diagnose/hang"
	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/diagnose/verdict"
	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/internal/read/debuginfod"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/report"
)

// Options say what a saved report is revised with.
type Options struct {
	Rules owner.Rules
	// LibPaths and Debuginfod are the folders and the servers that may have the names which a report lacks.
	LibPaths, Debuginfod []string
	// Always draws every conclusion again, even with no rules or new names, to learn the signatures of this release.
	Always bool
}

// A Reviser gives saved reports the names that they lack, and the conclusions that follow from those names and from a
// project's rules. It is safe for concurrent use.
type Reviser struct {
	options Options
	// store is nil if there is nowhere to look for names.
	store *symbolize.Store
}

// NewReviser returns a reviser, which must be closed.
func NewReviser(ctx context.Context, options Options) *Reviser {
	r := &Reviser{options: options}
	if len(options.LibPaths) > 0 || len(options.Debuginfod) > 0 {
		r.store = &symbolize.Store{Folders: options.LibPaths, Fetch: debuginfod.Fetcher(ctx, options.Debuginfod)}
	}
	return r
}

// HasWork is false if Revise would change no report.
func (r *Reviser) HasWork() bool { return r.store != nil || r.concludesAgain() }

func (r *Reviser) concludesAgain() bool { return r.options.Always || !r.options.Rules.IsEmpty() }

// Revise changes a report in place. If a signature changes, the old signature becomes the previous one.
func (r *Reviser) Revise(saved *report.Report) {
	gainedNames := r.store != nil && r.store.Name(saved)
	if gainedNames || r.concludesAgain() {
		r.conclude(saved)
	}
}

func (r *Reviser) conclude(saved *report.Report) {
	rules := r.options.Rules
	owner.Classify(saved, rules)
	for _, process := range saved.Processes {
		// The first release saved too little to be sure of a verdict, but its frames are usually enough for a signature.
		if r.options.Always {
			process.FromFirstRelease = false
		}
		if !process.FromFirstRelease {
			verdict.Revise(process, rules)
		}
	}
	hang.Revise(saved, rules)
}

// Close returns the warnings about the libraries and the servers.
func (r *Reviser) Close() (warnings []string) {
	if r.store == nil {
		return nil
	}
	r.store.Close()
	return r.store.Warnings.List()
}

// Merge makes one report of a batch, and works the findings out again.
func Merge(batch archive.Batch, rules owner.Rules) *report.Report {
	merged := hang.Merge(batch.Reports, rules)
	merged.Unread = batch.Unread
	merged.Warnings = slices.Concat(batch.Warnings, merged.Warnings)
	return merged
}
