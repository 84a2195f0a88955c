// Package diagnose says what a report means. It works on the report alone, and does no I/O.
package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// Evidence is what a first diagnosis has beyond the report.
type Evidence struct {
	// Stderr is the end of the process's standard error. It may be longer than what the report keeps.
	Stderr string
	// FirstNames gives frames as the first release would have named them.
	FirstNames func([]report.Frame) []report.Frame
}

// A scene is a crashed thread as it was before any signal handler ran.
type scene struct {
	*report.Crash
	process *report.Process
	rules   Rules
	stderr  string
	// inner is the frames since the last Python frame.
	frames, inner []report.Frame
	blame
	// caller is the Python frame that tells bugs apart where no C frame does.
	caller *report.Frame
}

// Crash draws the verdict of a process that has one: its kind and cause, frames, title and signatures.
func Crash(process *report.Process, rules Rules, evidence Evidence) {
	crash := process.Crash
	crash.Stderr = endOfStderr(evidence.Stderr)
	s := newScene(process, rules, evidence.Stderr)
	if s == nil {
		return
	}
	s.diagnose()
	if crash.Signal != "" && evidence.FirstNames != nil {
		crash.PreviousSignature = unlessSame(firstSignature(crash, evidence.FirstNames(s.frames)), crash.Signature)
	}
}

// endOfStderr returns what a report keeps. It begins at a line if it can, or else at a word, as a secret that was
// cut from its name or its first characters could not be recognised.
func endOfStderr(stderr string) string {
	const kept = 4 << 10
	if len(stderr) <= kept {
		return strings.ToValidUTF8(stderr, "")
	}
	end := stderr[len(stderr)-kept:]
	_, whole, _ := strings.Cut(end, "\n")
	if strings.TrimSpace(whole) == "" {
		_, whole, _ = strings.Cut(end, " ")
	}
	return strings.ToValidUTF8(whole, "")
}

// Again draws a saved report's verdicts anew, with other rules or with the names that it has been given since.
func Again(r *report.Report, rules Rules) {
	for _, process := range r.Processes {
		// A report from before modules were saved lacks other evidence too.
		if process.Crash == nil || len(process.Modules) == 0 {
			continue
		}
		saved := *process.Crash
		if s := newScene(process, rules, saved.Stderr); s != nil {
			s.diagnose()
			s.Signature = s.signatureOfMasked(saved)
			s.PreviousSignature = cmp.Or(unlessSame(saved.Signature, s.Signature), s.PreviousSignature)
		}
	}
	if hang := r.Hang; hang != nil && len(r.Processes) > 0 {
		saved := hang.Signature
		Hang(r, rules)
		hang.PreviousSignature = cmp.Or(unlessSame(saved, hang.Signature), hang.PreviousSignature)
	}
}

func unlessSame(previous, now string) string {
	if previous == now {
		return ""
	}
	return previous
}

// newScene returns nil if the thread that crashed was not read.
func newScene(process *report.Process, rules Rules, stderr string) *scene {
	crash := process.Crash
	at := slices.IndexFunc(process.Threads, func(t *report.Thread) bool { return t.TID == crash.TID })
	if at < 0 {
		return nil
	}
	frames := process.Threads[at].Frames
	for handlers := crash.Handlers; handlers > 0 && len(frames) > 0; frames = frames[:len(frames)-1] {
		if frames[len(frames)-1].SignalFrame {
			handlers--
		}
	}
	return &scene{Crash: crash, process: process, rules: rules, stderr: stderr, frames: frames, inner: belowPython(frames)}
}

func (s *scene) diagnose() {
	s.Kind = s.kind()
	s.takeMessage()
	if s.Kind == report.StackOverflow {
		s.Cycle, s.Repeats = findCycle(s.frames, label)
	}
	s.blame = blameC(s.inner, s.Crash, s.rules)
	s.Cause, s.Explanation = s.cause()
	s.Frame = cmp.Or(s.culprit(), s.generated, calledFromPython(s.inner), innermostC(s.frames))
	lines := s.frames
	s.InferredFrom = 0
	if thread := s.threadWorkedFor(); thread != nil {
		lines = thread.Frames
		s.InferredFrom = thread.TID
	}
	s.caller, s.PythonFrame = culpritInPython(lines, s.rules), projectLine(lines, s.rules)
	s.Signature, s.Title = s.signature(), s.title()
}

func through(frames []report.Frame, matches func(function string) bool) bool {
	return among(frames, func(site *report.Site) bool { return matches(site.Function) })
}

func among(frames []report.Frame, matches func(*report.Site) bool) bool {
	return slices.ContainsFunc(frames, func(f report.Frame) bool { return !f.Unverified && matches(f.Site) })
}

func runsPython(site *report.Site) bool { return site.Kind == report.Python }

// threadWorkedFor returns the thread whose Python line explains a crash on another, or nil.
func (s *scene) threadWorkedFor() *report.Thread {
	if s.Cause == report.TestTimeout {
		if at := slices.IndexFunc(s.process.Threads, runsTest); at >= 0 {
			return s.process.Threads[at]
		}
	}
	if among(s.frames, runsPython) {
		return nil
	}
	// A worker runs for whoever is inside the same library. The innermost that has a caller counts.
	for _, f := range slices.Backward(s.frames) {
		if f.Role != "" || f.Module == "" {
			continue
		}
		callers := slices.DeleteFunc(slices.Clone(s.process.Threads), func(t *report.Thread) bool {
			return !among(t.Frames, runsPython) ||
				!among(belowPython(t.Frames), func(site *report.Site) bool { return site.Module == f.Module })
		})
		if len(callers) == 0 {
			continue
		}
		first := projectLine(callers[0].Frames, s.rules)
		if slices.ContainsFunc(callers, func(t *report.Thread) bool {
			line := projectLine(t.Frames, s.rules)
			return line.File != first.File || line.Line != first.Line
		}) {
			return nil
		}
		return callers[0]
	}
	return nil
}

// IsOrderlyExit reports whether a process with a verdict of an exit has only come to its end. If strict is set, it
// takes the test runner's own frames to show that a test was running.
func IsOrderlyExit(process *report.Process, strict bool) bool {
	s := newScene(process, Rules{}, "")
	if s == nil || process.Crash.Kind != report.UnexpectedExit {
		return s == nil
	}
	// After Ctrl-C or pytest.exit the test's name stays set, while the interpreter ends as usual.
	ended := s.TID == process.PID && !among(s.frames, runsPython)
	testing := slices.ContainsFunc(process.Threads, func(t *report.Thread) bool {
		return runsTest(t) || slices.ContainsFunc(t.Frames, func(f report.Frame) bool { return known.RunsTestCase(f.File, f.Function) })
	})
	return ended || process.Test == "" || strict && !testing
}

// IsLeakCheck reports whether a sanitizer gave up only because it could not trace the process itself.
func IsLeakCheck(process *report.Process) bool {
	s := newScene(process, Rules{}, "")
	return s != nil && s.Kind == report.Sanitizer && through(s.inner, known.IsLeakCheck)
}
