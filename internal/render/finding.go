package render

import (
	"cmp"
	"strings"

	"github.com/pystackx/pystackx/report"
)

const findingsShown, stepsShown = 5, 12

func headingOf(f *report.Finding) string {
	return cmp.Or(map[report.FindingKind]string{
		report.Deadlock: "Deadlock", report.OrphanedLock: "Orphaned lock", report.FullPipe: "Full pipe", report.Contention: "Contention",
	}[f.Kind], "Finding")
}

// placesOf gives a step's frames, outermost first.
func placesOf(step report.Step) (frames []*report.Frame) {
	for _, frame := range []*report.Frame{step.PythonFrame, step.Frame} {
		if frame != nil {
			frames = append(frames, frame)
		}
	}
	return frames
}

func remarksOn(f *report.Finding) string {
	var queued, inferred, confirmed string
	if f.Queued > 0 {
		queued = "Stuck behind it: " + counted(f.Queued, "more thread") + "."
	}
	if f.Inferred {
		inferred = "A plain Lock records no owner, so that is inferred from the with blocks."
	}
	if f.Confirmed {
		confirmed = "Confirmed by a second reading."
	}
	return joinPresent(" ", queued, inferred, confirmed)
}

func counted(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "s"):
		noun += "e"
	}
	return withCommas(n) + " " + noun + "s"
}

func findingFacts(f *report.Finding) []fact {
	facts := []fact{{strings.ToLower(headingOf(f)), Escape(f.Summary)}}
	for _, step := range f.Steps[:min(len(f.Steps), stepsShown)] {
		facts = append(facts, fact{"", Escape(step.Summary)})
		for _, frame := range placesOf(step) {
			facts = append(facts, fact{"", joinPresent(": ", "at "+describeFrame(frame), sourceOf(frame))})
		}
	}
	return append(facts, fact{"", remarksOn(f)})
}

func (t *textWriter) finding(f *report.Finding) {
	style := alarmStyle
	if f.Kind == report.Contention {
		style = doubtStyle
	}
	t.paragraph(t.paint(style, headingOf(f)+":"), t.paint(headingStyle, Escape(f.Summary)))
	shown := min(len(f.Steps), t.most(stepsShown))
	for _, step := range f.Steps[:shown] {
		t.paragraph(" ", Escape(step.Summary))
		for _, frame := range placesOf(step) {
			t.paragraph("     ", describeFrame(frame))
			if source := sourceOf(frame); source != "" {
				t.paragraph("       ", source)
			}
		}
	}
	if more := len(f.Steps) - shown; more > 0 {
		t.line("  and ", counted(more, "more step"), "; --all-frames shows them")
	}
	if remarks := remarksOn(f); remarks != "" {
		t.paragraph(" ", t.paint(faintStyle, remarks))
	}
	t.line()
}
