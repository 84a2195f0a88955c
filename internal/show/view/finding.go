package view

import (
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// These many are listed, unless all are wanted.
const FindingsShown, StepsShown = 5, 12

// Heading names a finding's kind.
func Heading(f *report.Finding) string { return known.FindingName(f.Kind) }

// Places gives a step's frames, outermost first.
func Places(step report.Step) (frames []*report.Frame) {
	for _, frame := range []*report.Frame{step.PythonFrame, step.Frame} {
		if frame != nil {
			frames = append(frames, frame)
		}
	}
	return frames
}

// Remarks follow a finding's steps, and say how sure it is.
func Remarks(f *report.Finding) string {
	var threads, tasks, queued, inferred, confirmed string
	if f.Queued > 0 {
		threads = Counted(f.Queued, "more thread")
	}
	if f.QueuedTasks > 0 {
		tasks = Counted(f.QueuedTasks, "more task")
	}
	if behind := Join(" and ", threads, tasks); behind != "" {
		queued = "Stuck behind it: " + behind + "."
	}
	if f.Inferred && (f.Kind == report.Deadlock || f.Kind == report.Contention) {
		inferred = "No owner is recorded, so that is inferred from the code."
	}
	if f.Confirmed {
		confirmed = "Confirmed by a second reading."
	}
	return Join(" ", queued, inferred, confirmed)
}

func findingFacts(f *report.Finding) []Fact {
	facts := []Fact{{strings.ToLower(Heading(f)), Escape(f.Summary)}}
	for _, step := range f.Steps[:min(len(f.Steps), StepsShown)] {
		facts = append(facts, Fact{"", Escape(step.Summary)})
		for _, frame := range Places(step) {
			facts = append(facts, Fact{"", Join(": ", "at "+DescribeFrame(frame), Source(frame))})
		}
	}
	return append(facts, Fact{"", Remarks(f)})
}
