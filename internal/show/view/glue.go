package view

import (
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// hideGlue hides what binding tools put between Python and the code that it calls.
func hideGlue(frames []report.Frame, shown []bool) {
	start := 0
	for i := range frames {
		if frames[i].Kind == report.Python {
			hideGlueOfCall(frames[start:i], shown[start:i])
			start = i + 1
		}
	}
	hideGlueOfCall(frames[start:], shown[start:])
}

// hideGlueOfCall takes the C frames between two Python frames. It leaves one frame of glue if no other frame says
// what was called.
func hideGlueOfCall(frames []report.Frame, shown []bool) {
	bestGlue := -1
	calleeShown := false
	for i := range frames {
		f := &frames[i]
		if !shown[i] {
			continue
		}
		if known.IsGlue(f.Site) {
			shown[i] = false
			// Cython's wrapper has the name of the function that it wraps, which is worth more than a helper's.
			if bestGlue < 0 || f.Generated != nil {
				bestGlue = i
			}
			continue
		}
		// Through the interpreter's own glue, as with ctypes, the callee may be a function of the system's.
		belowInterpretersGlue := bestGlue >= 0 && frames[bestGlue].Role != ""
		if f.Role == "" || f.Role == report.System && belowInterpretersGlue {
			calleeShown = true
		}
	}
	if bestGlue >= 0 && !calleeShown {
		shown[bestGlue] = true
	}
}
