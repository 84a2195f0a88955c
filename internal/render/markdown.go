package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/pystackx/pystackx/internal/view"
	"github.com/pystackx/pystackx/report"
)

// Markdown writes reports for a pull request or a job summary. All of a target's text is set as code.
func Markdown(w io.Writer, reports []*report.Report, allFrames bool) error {
	out := bufio.NewWriter(w)
	for _, i := range view.Incidents(reports) {
		fmt.Fprintf(out, "## %s: %s\n\n", i.Label, codeSpan(i.Title))
		for _, f := range i.Facts {
			if f.Text != "" && f.Label != "" {
				fmt.Fprintf(out, "- **%s** %s\n", f.Label, codeSpan(f.Text))
			} else if f.Text != "" {
				fmt.Fprintf(out, "  - %s\n", codeSpan(f.Text))
			}
		}
		text := textOf(&i, allFrames)
		fence := fenceFor(text, 3)
		fmt.Fprintf(out, "\n<details><summary>Stacks</summary>\n\n%stext\n%s%s\n\n</details>\n\n", fence, text, fence)
	}
	return out.Flush()
}

// fenceFor returns more backticks than text has in a row.
func fenceFor(text string, shortest int) string {
	run := 0
	for _, c := range []byte(text) {
		if run++; c != '`' {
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
