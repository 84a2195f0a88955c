package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/show/redact"
	"github.com/pystackx/pystackx/report"
)

// secretFlags belong to every command that can show a target's text. The zero value masks.
type secretFlags struct{ showSecrets bool }

func (f *secretFlags) registerRedact(command *cobra.Command) {
	flag := command.Flags().VarPF((*negated)(&f.showSecrets), "redact", "", "mask secrets; --redact=false shows them")
	flag.NoOptDefVal = "true"
}

// newMasker returns nil if secrets are to be shown.
func (f *secretFlags) newMasker() *redact.Masker { return redact.Unless(f.showSecrets) }

// maskSaved is for reports that were made elsewhere: by an earlier release, or with --redact=false.
func (f *secretFlags) maskSaved(reports ...*report.Report) { f.newMasker().Mask(&reports) }

// learnOwnSecrets is for text about a command that we start, which has our environment and our arguments.
func learnOwnSecrets(masker *redact.Masker) *redact.Masker {
	masker.LearnEnvironment(os.Environ())
	masker.LearnCommand(os.Args)
	return masker
}
