//go:build manual

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/pystackx/pystackx/internal/version"
)

// addManualCommand is for scripts/dist. It is behind a build tag, as its libraries would slow the start of every dump.
func addManualCommand(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use:    "manual DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			root.DisableAutoGenTag = true
			return doc.GenManTree(root, &doc.GenManHeader{Source: "pystackx " + version.Number, Manual: "pystackx manual"},
				args[0])
		},
	})
}
