package waits

import (
	"iter"
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// innermost yields at most some number of Python frames, from the innermost outwards.
func (w *waiter) innermost(most int) iter.Seq[*cpython.Frame] {
	return func(yield func(*cpython.Frame) bool) {
		for i := range min(len(w.frames), most) {
			if !yield(&w.frames[i]) {
				return
			}
		}
	}
}

// allFrames yields the Python frames, from the innermost outwards.
func (w *waiter) allFrames() iter.Seq[*cpython.Frame] { return w.innermost(len(w.frames)) }

func hasSite(frames []report.Frame, matches func(*report.Site) bool) bool {
	return slices.ContainsFunc(frames, func(frame report.Frame) bool { return matches(frame.Site) })
}

func hasFunction(frames []report.Frame, matches func(name string) bool) bool {
	return slices.ContainsFunc(frames, func(frame report.Frame) bool { return matches(frame.Function) })
}

// belowPython returns the C frames since the last Python frame.
func belowPython(frames []report.Frame) []report.Frame {
	first := len(frames)
	for first > 0 && frames[first-1].Kind != report.Python {
		first--
	}
	return frames[first:]
}

// libcFrames returns the innermost run of frames in the system's libraries.
func libcFrames(frames []report.Frame) []report.Frame {
	first := len(frames)
	for first > 0 && frames[first-1].Role == report.System {
		first--
	}
	return frames[first:]
}

func callsLibc(frames []report.Frame, family known.Call) bool {
	return hasFunction(libcFrames(frames), family.Includes)
}
