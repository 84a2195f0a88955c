package verdict

import (
	"slices"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// IsOrderlyExit reports whether a process with a verdict of an exit has only come to its end. If strict is set, it
// takes the test runner's own frames to show that a test was running.
func IsOrderlyExit(process *report.Process, strict bool) bool {
	s := newScene(process, owner.Rules{}, "")
	if s == nil {
		return true
	}
	if s.Kind != report.UnexpectedExit {
		return false
	}
	// After Ctrl-C or pytest.exit the test's name stays set, while the interpreter ends as usual.
	programHasEnded := s.TID == process.PID && !owner.RunsPython(s.frames)
	if programHasEnded || process.Test == "" {
		return true
	}
	return strict && !slices.ContainsFunc(process.Threads, isInTestRunner)
}

func isInTestRunner(thread *report.Thread) bool {
	runsTestCase := func(site *report.Site) bool { return known.RunsTestCase(site.File, site.Function) }
	return owner.RunsTest(thread) || owner.Among(thread.Frames, runsTestCase)
}

// IsLeakCheck reports whether a sanitizer gave up only because it could not trace the process itself.
func IsLeakCheck(process *report.Process) bool {
	s := newScene(process, owner.Rules{}, "")
	return s != nil && s.Kind == report.Sanitizer && calls(s.inner, known.IsLeakCheck)
}
