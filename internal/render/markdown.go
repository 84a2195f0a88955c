package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// Markdown writes reports for a pull request or a job summary. All of a target's text is set as code.
func Markdown(w io.Writer, reports []*report.Report, allFrames bool) error {
	out := bufio.NewWriter(w)
	for _, i := range incidentsOf(reports) {
		fmt.Fprintf(out, "## %s: %s\n\n", i.label, codeSpan(i.title))
		for _, f := range i.facts {
			if f.text != "" && f.label != "" {
				fmt.Fprintf(out, "- **%s** %s\n", f.label, codeSpan(f.text))
			} else if f.text != "" {
				fmt.Fprintf(out, "  - %s\n", codeSpan(f.text))
			}
		}
		text := i.text(allFrames)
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
