package main

import (
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/render"
)

// completeProcesses offers the processes that look like Python. Any other id works too.
func completeProcesses(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	const longestDescription = 60
	var offers []cobra.Completion
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid := entry.Name()
		if _, err := strconv.Atoi(pid); err != nil || !strings.HasPrefix(pid, typed) {
			continue
		}
		if executable, _ := os.Readlink("/proc/" + pid + "/exe"); strings.Contains(executable, "python") {
			command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
			description := strings.ReplaceAll(string(command[:min(len(command), longestDescription)]), "\x00", " ")
			offers = append(offers, cobra.CompletionWithDesc(pid, render.Escape(description)))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
