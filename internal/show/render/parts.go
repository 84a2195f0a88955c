package render

import (
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// Stack gives the lines of one stack, as a dump has them.
func Stack(stack view.Stack, options TextOptions) []string {
	return linesOf(options, func(t *textWriter) { t.stack(stack) })
}

// Findings gives the lines of some findings, as a dump has them.
func Findings(findings []*report.Finding, options TextOptions) []string {
	return linesOf(options, func(t *textWriter) {
		for _, f := range findings {
			t.finding(f)
		}
	})
}

func linesOf(options TextOptions, write func(*textWriter)) []string {
	var text strings.Builder
	t := newTextWriter(&text, options)
	write(t)
	_ = t.out.Flush() // a Builder cannot fail
	return strings.Split(strings.TrimRight(text.String(), "\n"), "\n")
}
