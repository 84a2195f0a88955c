package view

import (
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// Visible says which frames are worth a row: Python's, the program's own C
// code, the built-in that was called, and the call into the system's libraries.
func Visible(t *report.Thread) []bool {
	frames := t.Frames
	shown := make([]bool, len(frames))
	runsPython := slices.ContainsFunc(frames, func(f report.Frame) bool { return f.Kind == report.Python })
	belowPython := false
	builtinShown := false
	caller := ""
	for i, f := range frames {
		switch {
		case f.Kind == report.Python:
			shown[i] = true
			belowPython = true
			builtinShown = false
		case f.SignalFrame:
			shown[i] = true
			caller = ""
			continue
		case f.Eval:
			shown[i] = i+1 == len(frames) || frames[i+1].Kind != report.Python
		case f.Role == report.System:
			entersLibrary := f.Module != caller && f.Function != "" && known.LibraryOf(f.Module) != known.Libffi
			shown[i] = !known.IsStartUp(f.Function) && i > 0 && (!runsPython || entersLibrary)
			if !shown[i] && f.Module != caller && f.Function == "" && i > 0 {
				continue // its first named frame will do
			}
		case f.Role == report.Interpreter && runsPython:
			// Above the first Python frame may be a program that has the interpreter linked in.
			shown[i] = known.IsLandmark(f.Function) || !builtinShown && !known.IsPlumbing(f.Function)
			builtinShown = builtinShown || shown[i] && belowPython && !known.IsLandmark(f.Function)
		default:
			shown[i] = !known.IsStartUp(f.Function) || !runsPython && f.Function == "main"
			builtinShown = true
		}
		caller = f.Module
	}
	hideGlue(frames, shown)
	// Where a thread is, matters, unless it is only how the last call that is shown does its job.
	if last := len(frames) - 1; last >= 0 {
		inner := last
		for inner > 0 && frames[inner-1].Module == frames[last].Module {
			inner--
		}
		shown[last] = shown[last] || t.Syscall == "" && frames[last].Role != report.System ||
			!slices.Contains(shown[inner:], true)
	}
	return shown
}
