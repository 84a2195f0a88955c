package main

import (
	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/flow/saved"
)

// projectFlags say which code is a project's own.
type projectFlags struct{ given owner.Rules }

func (f *projectFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringSliceVar(&f.given.Helpers, "helper", nil, "never blame the functions that match `PATTERN`")
	set.StringSliceVar(&f.given.Packages, "package", nil, "the installed package `NAME` is the project's own")
}

// rules adds the flags to the table in pyproject.toml. A fault in that file is only a warning, since the file may have
// nothing to do with the target.
func (f *projectFlags) rules() (owner.Rules, error) {
	if err := f.given.Check(); err != nil {
		return owner.Rules{}, err
	}
	rules, err := saved.ProjectRules()
	if err != nil {
		warnOf(err.Error() + "; its [tool.pystackx] is not used")
	}
	return rules.With(f.given), nil
}
