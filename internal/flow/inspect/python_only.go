package inspect

import (
	"slices"

	"github.com/pystackx/pystackx/report"
)

// DropCFrames leaves only Python frames in a report. It comes last, as the C frames of sleeping threads are what shows their waits.
func DropCFrames(r *report.Report) {
	for _, f := range r.Findings {
		for i := range f.Steps {
			if step := &f.Steps[i]; step.Frame != nil && step.Frame.Kind == report.Native {
				step.Frame = nil
			}
		}
	}
	for _, p := range r.All() {
		for _, t := range p.Threads {
			frames := slices.Clone(t.Frames) // a verdict may point into the old list
			t.Frames = slices.DeleteFunc(frames, func(f report.Frame) bool { return f.Kind == report.Native })
			t.Incomplete = false
		}
	}
}
