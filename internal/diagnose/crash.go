// Package diagnose says what a report means. It works on the report alone, and does no I/O.
package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// nullPage is how far from 0 a field of a null pointer may be. Linux maps nothing that low.
const nullPage = 64 << 10

// Clues are what memory said of a crash that the report does not.
type Clues struct {
	// Handlers is how many signal handlers, at the inner end of the stack, only passed the signal on.
	Handlers                int
	StackExhausted, BadJump bool
}

// Crash fills in a crash's kind, frames, title and signature.
func Crash(crash *report.Crash, thread *report.Thread, clues Clues) {
	frames := thread.Frames
	for ; clues.Handlers > 0 && len(frames) > 0; frames = frames[:len(frames)-1] {
		if frames[len(frames)-1].SignalFrame {
			clues.Handlers--
		}
	}
	inner := belowPython(frames)
	crash.Kind = kindOf(crash, inner, clues)
	crash.PythonFrame = blamePython(frames)
	if crash.Kind == report.StackOverflow {
		crash.Cycle, crash.Repeats = findCycle(frames)
	}
	suspects := suspectsAmong(inner)
	crash.Frame = cmp.Or(blameC(inner, suspects), innermostC(frames))
	crash.Signature = signature(crash, suspects)
	crash.Title = title(crash, suspects)
}

func kindOf(crash *report.Crash, inner []report.Frame, clues Clues) report.CrashKind {
	switch {
	case crash.Signal == "SIGABRT" && crash.SentBy != report.AnotherProcess:
		return kindOfAbort(crash.Message, inner)
	case crash.Signal == "SIGABRT":
		return report.Abort
	case crash.SentBy != "":
		return ""
	case clues.StackExhausted:
		return report.StackOverflow
	case clues.BadJump && (crash.Signal == "SIGSEGV" || crash.Signal == "SIGBUS"):
		return report.InvalidJump
	}
	switch address := crash.Address; crash.Signal {
	case "SIGSEGV":
		if address != nil && (*address < nullPage || -*address <= 4096) {
			return report.NullDereference
		}
		return report.InvalidAccess
	case "SIGBUS":
		return report.BusError
	case "SIGILL", "SIGTRAP":
		return report.IllegalInstruction
	case "SIGFPE":
		return report.Arithmetic
	}
	return ""
}

func kindOfAbort(message string, inner []report.Frame) report.CrashKind {
	through := func(matches func(string) bool) bool {
		return slices.ContainsFunc(inner, func(f report.Frame) bool { return !f.Unverified && matches(f.Function) })
	}
	switch {
	case through(known.IsFatalError):
		return report.FatalPythonError
	case through(known.IsTerminate):
		return report.UncaughtException
	case through(known.IsHeapCheck) || known.IsHeapMessage(message):
		return report.HeapCorruption
	case through(known.IsAssertion) || strings.Contains(message, "Assertion "):
		return report.Assertion
	}
	return report.Abort
}
