package diagnose

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// suspectsAmong returns the frames of the program's own C code, innermost first.
// The interpreter and the C library seldom crash but for what they were given.
func suspectsAmong(inner []report.Frame) (suspects []report.Frame) {
	for _, f := range slices.Backward(inner) {
		// A frame that may be left from a call that has returned is never blamed.
		if f.Role == "" && f.Module != "" && !f.SignalFrame && !f.Unverified && !known.IsRuntimeCode(f.Site) {
			suspects = append(suspects, f)
		}
	}
	return suspects
}

func blameC(inner, suspects []report.Frame) *report.Frame {
	if len(suspects) > 0 {
		return &suspects[0]
	}
	var called *report.Frame
	fatal := slices.IndexFunc(inner, func(f report.Frame) bool { return known.IsFatalError(f.Function) })
	for i, f := range slices.Backward(inner) {
		switch {
		case f.Unverified:
		case fatal >= 0 && i > fatal && f.Function == "":
			// In a stripped interpreter, Py_FatalError's helpers have no names.
		case known.LibraryOf(f.Module) == known.Libffi && called != nil:
			return called // Python called straight into the C library or the C API
		case f.Role == report.System || known.IsFatalError(f.Function):
			if f.Function != "" || called == nil {
				called = &inner[i]
			}
		case f.Module != "":
			return &inner[i]
		}
	}
	return nil
}

// innermostC is the eval frame, if the fault was in that itself.
func innermostC(frames []report.Frame) *report.Frame {
	for i, f := range slices.Backward(frames) {
		if f.Kind != report.Python {
			return &frames[i]
		}
	}
	return nil
}

// blamePython passes over the standard library's wrappers, such as ctypes.string_at, and over pytest.
func blamePython(frames []report.Frame) *report.Frame {
	var innermost *report.Frame
	for i, f := range slices.Backward(frames) {
		if f.Kind != report.Python {
			continue
		}
		if !known.InStandardLibrary(f.Site) && !known.InTestRunner(f.Site) {
			return &frames[i]
		}
		innermost = cmp.Or(innermost, &frames[i])
	}
	return innermost
}

// findCycle names what repeats at the inner end of a stack, in the program's own terms if it can.
func findCycle(frames []report.Frame) (cycle []string, repeats int) {
	for _, role := range []report.Role{"", report.Interpreter, report.System} {
		var names []string
		for _, f := range frames {
			if f.Role == role && !f.Eval {
				names = append(names, label(&f))
			}
		}
		if cycle, repeats = repeating(names); cycle != nil {
			break
		}
	}
	return cycle, repeats
}

// repeating returns the functions that keep coming back near the end of names.
// Where the last call happened to stop plays no part in the result.
func repeating(names []string) (cycle []string, repeats int) {
	const examined, fewest, longest = 2000, 8, 32
	counts := map[string]int{}
	for _, name := range names[max(len(names)-examined, 0):] {
		counts[name]++
	}
	totals := map[string]int{}
	for _, name := range names {
		if counts[name] < fewest {
			continue
		}
		totals[name]++
		if totals[name] == 1 {
			cycle = append(cycle, name)
		}
	}
	for _, name := range cycle {
		repeats = min(cmp.Or(repeats, totals[name]), totals[name])
	}
	return cycle[:min(len(cycle), longest)], repeats
}

// label is a function's name or, for lack of one, its place in its module.
func label(f *report.Frame) string {
	if f.Function != "" {
		return f.CFunction()
	}
	module, _, _ := strings.Cut(path.Base(f.Module), ".")
	return module + "+" + f.Offset.String()
}

// belowPython returns the C frames since the last Python frame.
func belowPython(frames []report.Frame) []report.Frame {
	for i, frame := range slices.Backward(frames) {
		if frame.Kind == report.Python {
			return frames[i+1:]
		}
	}
	return frames
}
