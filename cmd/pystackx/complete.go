package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/show/redact"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/words"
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
			line := strings.Join(masker.Command(dir.CommandLine()), " ")
			description := fmt.Sprintf("%.*s", longestDescription, line)
			offers = append(offers, cobra.CompletionWithDesc(id, words.Escape(description)))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
