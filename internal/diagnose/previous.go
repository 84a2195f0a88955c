package diagnose

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// This file is the first release's recipe for a signature, faults and all. People's lists have its results, and are
// matched against them, so it must never change. That is why it has its own tables.

var (
	firstSystemLibrary = known.Lazy(`(^|/)((libc|libpthread|libm|libdl|librt|libgcc_s|libstdc\+\+|libffi|ld)([.-][^/]*)?|\[vdso])$`)
	firstHeaders       = known.Lazy(`^/usr/include/|/include/python|/include/c\+\+/`)
	firstRuntime       = known.Lazy(`^(_start$|__clang_call_terminate$|std::|__cxa_)`)
	firstInstallation  = known.Lazy(`/lib(64)?/python`)
	firstTestRunner    = known.Lazy(`/_pytest/|/pluggy/|-packages/(pytest|xdist|execnet)/|/bin/pytest$`)
)

// firstSignature is for a crash by a signal. frames are as that release named them, less any signal handlers.
func firstSignature(crash *report.Crash, frames []report.Frame) string {
	inner := belowPython(frames)
	old := report.Crash{Signal: crash.Signal, SentBy: crash.SentBy, Kind: crash.Kind, PythonFrame: firstPythonFrame(frames)}
	if !crash.MessageFromStderr && crash.Kind != report.Sanitizer {
		old.Message = crash.Message
		old.CxxException = crash.CxxException
	}
	if crash.Signal == "SIGABRT" && crash.SentBy != report.AnotherProcess {
		old.Kind = firstKindOfAbort(old.Message, inner)
	}
	if old.Kind == report.UncaughtException && crash.MessageFromStderr {
		old.CxxException = crash.CxxException
	}
	if old.Kind == report.StackOverflow {
		old.Cycle, _ = findCycle(frames, firstLabel)
	}
	var suspects []string
	for _, f := range slices.Backward(inner) {
		if isFirstSuspect(&f) && crash.SentBy != report.AnotherProcess {
			suspects = append(suspects, firstLabel(&f))
		}
	}
	parts := []string{cmp.Or(string(old.Kind), old.Signal)}
	words := lastWords(&old)
	if old.SentBy == report.AnotherProcess {
		parts = append(parts, "sent")
	}
	parts = append(parts, words)
	inCycle := func(name string) bool { return slices.Contains(old.Cycle, name) }
	switch called := cmp.Or(calledFromPython(inner), innermostC(frames)); {
	case old.PythonFrame != nil && inCycle(old.PythonFrame.Function) || slices.ContainsFunc(suspects, inCycle):
		parts = append(parts, slices.Sorted(slices.Values(old.Cycle))...)
	case len(suspects) > 0 && old.Kind == report.Abort && words == "":
		parts = append(parts, append(slices.Compact(suspects), "")[:2]...)
	case len(suspects) > 0:
		parts = append(parts, suspects[0])
	case old.PythonFrame != nil:
		parts = append(parts, path.Base(old.PythonFrame.File), old.PythonFrame.Function)
	case called != nil:
		parts = append(parts, firstLabel(called))
	}
	return digest(parts)
}

func firstKindOfAbort(message string, inner []report.Frame) report.CrashKind {
	switch {
	case through(inner, known.IsFatalError):
		return report.FatalPythonError
	case through(inner, known.IsTerminate):
		return report.UncaughtException
	// That release did not know the words of glibc up to 2.25.
	case through(inner, known.IsHeapCheck) || known.IsHeapMessage(message) && !strings.HasPrefix(message, "*** "):
		return report.HeapCorruption
	case through(inner, known.IsAssertion) || strings.Contains(message, "Assertion "):
		return report.Assertion
	}
	return report.Abort
}

func isFirstSuspect(f *report.Frame) bool {
	return f.Module != "" && f.Role != report.Interpreter && !firstSystemLibrary().MatchString(f.Module) && !f.SignalFrame &&
		!f.Unverified && !firstRuntime().MatchString(f.Function) && (!f.Inlined || !firstHeaders().MatchString(f.File))
}

func firstLabel(f *report.Frame) string {
	if f.Function != "" && (f.Module != "" || f.Kind == report.Python) {
		return f.CFunction()
	}
	module, _, _ := strings.Cut(path.Base(f.Module), ".")
	return module + "+" + f.Offset.String()
}

func firstPythonFrame(frames []report.Frame) (innermost *report.Frame) {
	for i, f := range slices.Backward(frames) {
		if f.Kind != report.Python {
			continue
		}
		standard := firstInstallation().MatchString(f.File) && !strings.Contains(f.File, "-packages/")
		if !standard && !strings.HasPrefix(f.File, "<frozen ") && !firstTestRunner().MatchString(f.File) {
			return &frames[i]
		}
		innermost = cmp.Or(innermost, &frames[i])
	}
	return innermost
}
