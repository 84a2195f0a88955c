package main

import (
	"context"
	"errors"
	"os"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/read/debuginfod"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/report"
)

// A reviser gives saved reports the names that they lack, and the verdicts that follow from those and a project's rules.
type reviser struct {
	store *symbolize.Store // nil if there is nowhere to look
	rules diagnose.Rules
}

func newReviser(ctx context.Context, files pystackx.Files, rules diagnose.Rules) *reviser {
	r := &reviser{rules: rules}
	if len(files.LibPaths)+len(files.Debuginfod) > 0 {
		r.store = &symbolize.Store{Folders: files.LibPaths}
	}
	if len(files.Debuginfod) > 0 {
		client := debuginfod.NewClient(files.Debuginfod)
		r.store.Fetch = func(into *os.File, buildID, kind string) error { return client.Fetch(ctx, into, buildID, kind) }
	}
	return r
}

func (r *reviser) hasRules() bool { return len(r.rules.Helpers)+len(r.rules.Packages) > 0 }

func (r *reviser) hasWork() bool { return r.store != nil || r.hasRules() }

func (r *reviser) revise(saved *report.Report) {
	if r.store != nil && r.store.Name(saved) || r.hasRules() {
		diagnose.Again(saved, r.rules)
	}
}

// finish prints the warnings.
func (r *reviser) finish() {
	if r.store == nil {
		return
	}
	r.store.Close()
	for _, warning := range r.store.Warnings.List() {
		complain(errors.New("warning: " + warning))
	}
}
