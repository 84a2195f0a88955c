package main

import (
	"context"

	"github.com/pystackx/pystackx/internal/flow/saved"
	"github.com/pystackx/pystackx/report"
)

// revisionFlags are shared by the commands that read saved reports.
type revisionFlags struct {
	fileFlags
	project projectFlags
}

func (f *revisionFlags) options() (saved.Options, error) {
	files, err := f.files()
	if err != nil {
		return saved.Options{}, err
	}
	rules, err := f.project.rules()
	return saved.Options{Rules: rules, LibPaths: files.LibPaths, Debuginfod: files.Debuginfod}, err
}

func reviseAll(ctx context.Context, reports []*report.Report, options saved.Options) {
	reviser := saved.NewReviser(ctx, options)
	for _, r := range reports {
		reviser.Revise(r)
	}
	warnOf(reviser.Close()...)
}
