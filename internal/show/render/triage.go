package render

import (
	"io"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// Triage writes one row for each bug, with its details beneath.
func Triage(w io.Writer, result *report.Triage, options TextOptions) error {
	const testsShown, timeLayout = 3, "2006-01-02 15:04"
	t := newTextWriter(w, options)
	if len(result.Groups) == 0 {
		t.line("No crashes or hangs.")
		return t.out.Flush()
	}
	t.line(t.paint(faintStyle, " COUNT  SIGNATURE     BUG"))
	detail := func(label, text string) {
		t.line(blank(8), t.paint(faintStyle, leftIn(9, label)), text)
	}
	for _, g := range result.Groups {
		state := ""
		if g.Known != nil && *g.Known {
			state = t.paint(faintStyle, "(known)")
		} else if g.Known != nil {
			state = t.paint(alarmStyle, "(new)")
		}
		t.line(rightIn(6, view.Commas(g.Count)), "  ", leftIn(12, view.Escape(g.Signature)), "  ",
			view.Join("  ", t.paint(headingStyle, view.Escape(g.Title)), state))
		label := "tests"
		for _, test := range g.Tests[:min(len(g.Tests), testsShown)] {
			detail(label, view.Escape(test))
			label = ""
		}
		if more := len(g.Tests) - testsShown; more > 0 {
			detail("", "and "+view.Commas(more)+" more")
		}
		if !g.FirstSeen.IsZero() {
			detail("seen", "first "+g.FirstSeen.UTC().Format(timeLayout)+", last "+g.LastSeen.UTC().Format(timeLayout)+" UTC")
		}
		detail("example", view.Escape(g.Reports[len(g.Reports)-1]))
	}
	return t.out.Flush()
}
