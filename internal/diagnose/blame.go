package diagnose

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// A blame is the C code at fault.
type blame struct {
	// suspects are the frames of the program's own code, from the culprit outward. There is none if the interpreter, a
	// binding or code with no name has crashed.
	suspects []*report.Frame
	// helper is the innermost function that only gave up for the culprit.
	helper *report.Frame
	// generated is the frame that crashed, if that is generated code with no name.
	generated *report.Frame
}

func (b *blame) culprit() *report.Frame {
	if len(b.suspects) == 0 {
		return nil
	}
	return b.suspects[0]
}

// isDeliberate is true if the process gave up, so that the innermost frames are those that did so for another.
func isDeliberate(crash *report.Crash) bool {
	return crash.Signal == "" || crash.Kind == report.IllegalInstruction ||
		crash.Signal == "SIGABRT" && crash.SentBy != report.AnotherProcess
}

// blameC looks in the C frames since the last Python frame. The interpreter and the C library seldom crash but for what
// they were given.
func blameC(inner []report.Frame, crash *report.Crash, rules Rules) (b blame) {
	deliberate := isDeliberate(crash)
	// Where a sanitizer or a container has noticed the error, the first frame of the program's own has made it.
	mayHelp := deliberate && crash.Kind != report.Sanitizer && !through(inner, known.RejectsCaller)
	if at := slices.IndexFunc(inner, givesUp); at >= 0 && deliberate {
		inner = inner[:at]
	}
	if crash.Kind == report.InvalidJump && len(inner) > 0 && inner[len(inner)-1].Module == "" {
		inner = inner[:len(inner)-1] // where it landed
	}
	for i, f := range slices.Backward(inner) {
		switch {
		case !mayBeAtFault(&f):
		case !known.IsUnnamedGeneratedCode(f.Site):
			b.suspects = append(b.suspects, &inner[i])
		case len(b.suspects) == 0:
			return blame{generated: &inner[i]}
		}
	}
	for len(b.suspects) > 0 && rules.IsHelper(b.suspects[0].Site) ||
		len(b.suspects) > 1 && mayHelp && isHelper(b.suspects, crash) {
		b.helper = cmp.Or(b.helper, b.suspects[0])
		b.suspects = b.suspects[1:]
	}
	if len(b.suspects) == 0 {
		b.suspects = boundFunctions(inner)
	}
	return b
}

// givesUp is true of a function below which all is only reporting, handlers that the program has installed included.
func givesUp(f report.Frame) bool {
	return !f.Unverified &&
		(known.IsTerminate(f.Function) || known.IsFatalError(f.Function) && f.Role != "" || known.IsPanic(f.Site) ||
			known.IsReporter(f.Function))
}

func mayBeAtFault(f *report.Frame) bool {
	// A frame that may be left from a call that has returned is never blamed.
	return f.Role == "" && !f.SignalFrame && !f.Unverified &&
		!known.IsRuntimeCode(f.Site) && !known.IsGlue(f.Site) && !known.PassesOn(f.Site)
}

// isHelper reports whether the first of the suspects only gives up for its caller.
func isHelper(suspects []*report.Frame, crash *report.Crash) bool {
	f := suspects[0]
	if f.Function != "" {
		// The message of an assertion names the function that has it.
		asserts := crash.Kind == report.Assertion && strings.Contains(crash.Message, known.BaseName(f.Function))
		// A Cython function's only caller in C is its wrapper.
		return known.IsHelper(f.Function) || f.NoReturn && !asserts && f.Generated == nil
	}
	// A stripped runtime has a few functions that could return among those that never do.
	const ahead, enough = 4, 2
	count := 0
	for _, next := range suspects[:min(len(suspects), ahead)] {
		if next.NoReturn && next.Function == "" {
			count++
		}
	}
	return f.NoReturn || count >= enough
}

// boundFunctions is for a function that was inlined in its binding's glue, with no DWARF to show that.
func boundFunctions(inner []report.Frame) []*report.Frame {
	for i, f := range slices.Backward(inner) {
		if _, runsLambda := known.BoundLambda(f.Function); !f.Unverified && (runsLambda || f.Generated != nil) {
			return []*report.Frame{&inner[i]}
		}
	}
	return nil
}

// calledFromPython is the frame to show if none is the program's own: the interpreter's or the C library's that failed.
func calledFromPython(inner []report.Frame) *report.Frame {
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

// culpritInPython passes over the standard library's wrappers, such as ctypes.string_at, and over pytest.
func culpritInPython(frames []report.Frame, rules Rules) *report.Frame {
	var innermost *report.Frame
	for i, f := range slices.Backward(frames) {
		if f.Kind != report.Python {
			continue
		}
		if !known.InStandardLibrary(f.Site) && !known.InTestRunner(f.Site) && !rules.IsHelper(f.Site) {
			return &frames[i]
		}
		innermost = cmp.Or(innermost, &frames[i])
	}
	return innermost
}

// projectLine is the line to show: the innermost that the project's own people can change.
func projectLine(frames []report.Frame, rules Rules) *report.Frame {
	for i, f := range slices.Backward(frames) {
		if f.Kind == report.Python && isOwn(rules, f.Site) && !known.IsLauncher(f.Site) && !rules.IsHelper(f.Site) {
			return &frames[i]
		}
	}
	return culpritInPython(frames, rules)
}

// label names a function in a way that another build of it would too or, for lack of a name, by its place in its module.
func label(f *report.Frame) string {
	if f.Function == "" {
		module, _, _ := strings.Cut(path.Base(f.Module), ".")
		return module + "+" + cmp.Or(f.FunctionOffset, f.Offset).String()
	}
	name, isLambda := known.EnclosingFunction(f.CFunction())
	if isLambda && known.DefinesBindings(name) && f.Line > 0 {
		return "a lambda at " + path.Base(f.File) + ":" + strconv.Itoa(f.Line)
	}
	if lambda, found := known.BoundLambda(f.Function); found {
		return lambda
	}
	return name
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
