package render

import (
	"github.com/pystackx/pystackx/internal/view"
	"github.com/pystackx/pystackx/report"
)

func (t *textWriter) finding(f *report.Finding) {
	style := alarmStyle
	if f.Kind == report.Contention {
		style = doubtStyle
	}
	t.paragraph(t.paint(style, view.Heading(f)+":"), t.paint(headingStyle, view.Escape(f.Summary)))
	shown := min(len(f.Steps), t.most(view.StepsShown))
	for _, step := range f.Steps[:shown] {
		t.paragraph(" ", view.Escape(step.Summary))
		for _, frame := range view.Places(step) {
			t.paragraph("     ", view.DescribeFrame(frame))
			if source := view.Source(frame); source != "" {
				t.paragraph("       ", source)
			}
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
