package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// writeMarkdown writes reports for a pull request or a job summary. All of a target's text is set as code.
func writeMarkdown(w io.Writer, reports []*report.Report, options TextOptions) error {
	out := bufio.NewWriter(w)
	bugs := view.Bugs(reports)
	if view.HasIndex(bugs) {
		writeIndex(out, bugs)
	}
	for _, bug := range bugs {
		writeBug(out, bug, options)
	}
	return out.Flush()
}

// MarkdownSection is one report with no index, to be added to others.
func MarkdownSection(r *report.Report) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	for _, bug := range view.Bugs([]*report.Report{r}) {
		writeBug(out, bug, TextOptions{})
	}
	_ = out.Flush() // a Builder cannot fail
	return text.String()
}

func writeIndex(out *bufio.Writer, bugs []*view.Bug) {
	fmt.Fprint(out, "| Count | Bug | Signature | Tests |\n|--:|---|---|---|\n")
	for _, bug := range bugs {
		var named []string
		for _, test := range bug.FirstTests() {
			named = append(named, codeCell(test))
		}
		tests := words.Join(" ", strings.Join(named, ", "), bug.MoreTests())
		fmt.Fprintf(out, "| %d | %s: %s | %s | %s |\n", bug.Count, bug.Label, codeCell(bug.Title), codeCell(bug.Signature), tests)
	}
	fmt.Fprint(out, "\n")
}

func writeBug(out *bufio.Writer, bug *view.Bug, options TextOptions) {
	fmt.Fprintf(out, "## %s: %s\n\n", bug.Label, codeSpan(bug.Title))
	for _, fact := range bug.AllFacts() {
		if fact.Text == "" {
			continue
		}
		if fact.Label == "" {
			fmt.Fprintf(out, "  - %s\n", codeSpan(fact.Text))
		} else {
			fmt.Fprintf(out, "- **%s** %s\n", fact.Label, codeSpan(fact.Text))
		}
	}
	heading := "Stacks"
	if options.Brief {
		heading = "Summary"
	}
	text := quotedText(bug.Report, options)
	fence := fenceFor(text, 3)
	fmt.Fprintf(out, "\n<details><summary>%s</summary>\n\n%stext\n%s%s\n\n</details>\n\n", heading, fence, text, fence)
}

// fenceFor returns more backticks than text has in a row.
func fenceFor(text string, shortest int) string {
	length := shortest
	run := 0
	for _, c := range []byte(text) {
		if c == '`' {
			run++
		} else {
			run = 0
		}
		length = max(length, run+1)
	}
	return strings.Repeat("`", length)
}

func codeSpan(text string) string {
	fence := fenceFor(text, 1)
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// codeCell is [codeSpan] for a table.
func codeCell(text string) string {
	if text == "" {
		return ""
	}
	// A bar ends a cell even inside code. A backslash before a bar would undo its escape.
	return codeSpan(strings.NewReplacer(`\|`, `\x5c\|`, "|", `\|`).Replace(text))
}
