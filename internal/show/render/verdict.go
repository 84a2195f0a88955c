package render

import "github.com/pystackx/pystackx/internal/show/view"

// verdict puts the answer first.
func (t *textWriter) verdict(heading, title string, facts []view.Fact) {
	const labelWidth = len("signature ")
	t.paragraph(t.paint(alarmStyle, heading), t.paint(headingStyle, view.Escape(title)))
	for _, f := range facts {
		if f.Text == "" {
			continue
		}
		label := "  " + t.paint(faintStyle, leftIn(labelWidth, f.Label))
		if f.Label == "" {
			label += "  "
		}
		t.paragraph(label, f.Text)
	}
	t.line()
}
