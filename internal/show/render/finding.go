package render

import (
	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

func (t *textWriter) finding(f *report.Finding) {
	style := alarmStyle
	if f.Kind == report.Contention {
		style = doubtStyle
	}
	summary := f.Summary
	if t.manyHosts && len(f.Hosts) == 1 && f.Kind != report.OddOneOut {
		summary += ", on " + f.Hosts[0]
	}
	t.paragraph(t.paint(style, view.Heading(f)+":"), t.paint(headingStyle, view.Escape(summary)))
	shown := min(len(f.Steps), t.most(view.StepsShown))
	for _, step := range f.Steps[:shown] {
		t.paragraph(" ", view.Escape(step.Summary))
		for _, frame := range view.Places(step) {
			t.paragraph("     ", view.DescribeFrameIn(frame,
				max(t.columns-lipgloss.Width(view.ShortName(frame))-8, widestNameCell)))
			t.source(frame, 8)
		}
	}
	if more := len(f.Steps) - shown; more > 0 {
		t.line("  and ", view.Counted(more, "more step"), "; --all-frames shows them")
	}
	if remarks := view.Remarks(f); remarks != "" {
		t.paragraph(" ", t.paint(faintStyle, remarks))
	}
	t.line()
}
