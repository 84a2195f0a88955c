package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/show/redact"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// completeProcesses offers the processes that look like Python. Any other id works too.
func completeProcesses(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	const longestDescription = 60
	var offers []cobra.Completion
	for _, pid := range procfs.Processes() {
		id := strconv.Itoa(pid)
		dir := procfs.Process(pid)
		if strings.HasPrefix(id, typed) && strings.Contains(dir.Executable().Path(), "python") {
			masker := redact.New()
			masker.LearnEnvironment(dir.Environment())
			description := fmt.Sprintf("%.*s", longestDescription, strings.Join(masker.Command(dir.CommandLine()), " "))
			offers = append(offers, cobra.CompletionWithDesc(id, view.Escape(description)))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
