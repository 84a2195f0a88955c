package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// Markdown writes reports for a pull request or a job summary. All of a target's text is set as code.
func Markdown(w io.Writer, reports []*report.Report, allFrames bool) error {
	out := bufio.NewWriter(w)
	bugs := view.Bugs(reports)
	if view.HasIndex(bugs) {
		writeIndex(out, bugs)
	}
	for _, bug := range bugs {
		writeBug(out, bug, allFrames)
	}
	return out.Flush()
}

// MarkdownSection is one report with no index, to be added to others.
func MarkdownSection(r *report.Report) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	writeBug(out, view.Bugs([]*report.Report{r})[0], false)
	_ = out.Flush() // a Builder cannot fail
	return text.String()
}

func writeIndex(out *bufio.Writer, bugs []*view.Bug) {
	// A bar ends a cell even inside code. A backslash before one would undo its escape.
	escape := strings.NewReplacer(`\|`, `\x5c\|`, "|", `\|`)
	cell := func(text string) string {
		if text == "" {
			return ""
		}
		return codeSpan(escape.Replace(text))
	}
	fmt.Fprint(out, "| Count | Bug | Signature | Tests |\n|--:|---|---|---|\n")
	for _, bug := range bugs {
		var tests []string
		for _, test := range bug.FirstTests() {
			tests = append(tests, cell(test))
		}
		fmt.Fprintf(out, "| %d | %s: %s | %s | %s |\n",
			bug.Count, bug.Label, cell(bug.Title), cell(bug.Signature), view.Join(" ", strings.Join(tests, ", "),
				bug.MoreTests()))
	}
	fmt.Fprint(out, "\n")
}

func writeBug(out *bufio.Writer, bug *view.Bug, allFrames bool) {
	fmt.Fprintf(out, "## %s: %s\n\n", bug.Label, codeSpan(bug.Title))
	for _, f := range bug.AllFacts() {
		if f.Text != "" && f.Label != "" {
			fmt.Fprintf(out, "- **%s** %s\n", f.Label, codeSpan(f.Text))
		} else if f.Text != "" {
			fmt.Fprintf(out, "  - %s\n", codeSpan(f.Text))
		}
	}
	text := textOf(&bug.Incident, allFrames)
	fence := fenceFor(text, 3)
	fmt.Fprintf(out, "\n<details><summary>Stacks</summary>\n\n%stext\n%s%s\n\n</details>\n\n", fence, text, fence)
}

// fenceFor returns more backticks than text has in a row.
func fenceFor(text string, shortest int) string {
	run := 0
	for _, c := range []byte(text) {
		run++
		if c != '`' {
			run = 0
		}
		shortest = max(shortest, run+1)
	}
	return strings.Repeat("`", shortest)
}

func codeSpan(text string) string {
	fence := fenceFor(text, 1)
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}
