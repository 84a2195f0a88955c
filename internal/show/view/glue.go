package view

import (
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// hideGlue hides what binding tools put between Python and the code that it calls,
// unless that is all there is to show of the call.
func hideGlue(frames []report.Frame, shown []bool) {
	lastGlue := -1
	explained := false
	settle := func() {
		if lastGlue >= 0 && !explained {
			shown[lastGlue] = true
		}
		lastGlue = -1
		explained = false
	}
	for i, f := range frames {
		switch {
		case f.Kind == report.Python:
			settle()
		case !shown[i]:
		case known.IsGlue(f.Site):
			shown[i] = false
			// A wrapper has the name of the function that it wraps, which is worth more than a helper's.
			if lastGlue < 0 || f.Generated != nil {
				lastGlue = i
			}
		case f.Role == "" || f.Role == report.System && lastGlue >= 0 && frames[lastGlue].Role != "":
			explained = true
		}
	}
	settle()
}
