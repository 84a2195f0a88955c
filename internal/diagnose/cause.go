package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

const earlierDamage = "the damage was probably done earlier, as by a wrong reference count, " +
	"so the code that was running may be innocent"

// cause says what happened, where the kind alone would mislead. The first rule that holds counts.
func (s *scene) cause() (report.Cause, string) {
	if s.SentBy == report.AnotherProcess {
		return "", ""
	}
	for _, rule := range []func() (report.Cause, string){
		s.termination, s.testTimeout, s.mappedFile, s.freedCallback, s.withoutGIL, s.victim,
	} {
		if cause, explanation := rule(); cause != "" {
			return cause, explanation
		}
	}
	return "", ""
}

func (s *scene) termination() (report.Cause, string) {
	switch {
	case s.Kind != report.Terminate:
	case through(s.inner, known.IsPureVirtual):
		return report.PureVirtualCall, "a virtual function was called on an object that was being built or destroyed"
	case through(s.inner, known.DropsThread):
		return report.UnjoinedThread, "a std::thread was destroyed or replaced without join or detach"
	case s.TID != s.process.PID && s.isShuttingDown():
		return report.EndedAtShutdown, "the interpreter was shutting down, and ended this daemon thread as it asked for the GIL; " +
			"its C++ code could not be unwound"
	}
	return "", ""
}

// isShuttingDown takes a main thread that has no Python frames left, if that cannot be told from its C frames.
func (s *scene) isShuttingDown() bool {
	if through(s.inner, known.EndsThread) && among(s.inner,
		func(site *report.Site) bool { return site.Role == report.Interpreter }) {
		return true
	}
	return slices.ContainsFunc(s.process.Threads, func(t *report.Thread) bool {
		return t.TID == s.process.PID && through(t.Frames, known.Finalizes) && !among(t.Frames, runsPython)
	})
}

func (s *scene) testTimeout() (report.Cause, string) {
	if s.Kind == report.UnexpectedExit && among(s.frames, known.EndsSlowTests) && s.culprit() == nil &&
		known.EndsSlowTests(culpritInPython(s.frames, Rules{}).Site) {
		return report.TestTimeout, "pytest-timeout ended the process"
	}
	return "", ""
}

func (s *scene) mappedFile() (report.Cause, string) {
	m := s.Mapping
	switch {
	case m == nil || s.Address == nil || s.Kind == report.StackOverflow:
	case s.Kind == report.BusError && strings.HasPrefix(m.Path, "/"):
		return report.FileShrank, fmt.Sprintf("%s has no data at byte %d: it shrank after it was mapped, or its disk is full or has failed",
			m.Path, uint64(*s.Address-m.Start+m.Offset))
	case s.Kind == report.InvalidAccess && s.Access == report.Write && strings.HasPrefix(m.Permissions, "r-"):
		if m.Path == "" {
			return report.ReadOnly, "the memory is read-only"
		}
		return report.ReadOnly, m.Path + " is mapped read-only there"
	}
	return "", ""
}

func (s *scene) isFault() bool {
	return slices.Contains([]report.CrashKind{
		report.NullDereference, report.InvalidAccess, report.InvalidJump, report.BusError, report.IllegalInstruction,
	}, s.Kind)
}

// belowOwnCode returns the frames that the program's own code has called, or all the inner ones if it has none there.
func (s *scene) belowOwnCode() []report.Frame {
	for i := range s.inner {
		if &s.inner[i] == s.culprit() {
			return s.inner[i+1:]
		}
	}
	return s.inner
}

// freedCallback is for a crash on the way into a callback, before any of its Python code has run.
func (s *scene) freedCallback() (report.Cause, string) {
	if !s.isFault() || s.culprit() == nil {
		return "", ""
	}
	// A living callback may fault too, as the C library measures a string that it was given.
	below := s.belowOwnCode()
	// What a stripped libffi does not export, the program can reach only through a callback.
	entered := len(below) > 0 && below[0].Function == "" && known.LibraryOf(below[0].Module) == known.Libffi
	if (entered || among(below, known.RunsCallback)) && !known.LibraryOf(below[len(below)-1].Module).IsLibc() {
		return report.FreedCallback, "C called a ctypes callback that has probably been freed; " +
			"keep a reference to it for as long as C may call it"
	}
	return "", ""
}

func (s *scene) withoutGIL() (report.Cause, string) {
	if !s.LacksGIL || !s.isFault() && s.Kind != report.FatalPythonError {
		return "", ""
	}
	// The function that was called is the outermost of the interpreter's that C called.
	below := s.belowOwnCode()
	if s.culprit() == nil {
		at := slices.IndexFunc(below, func(f report.Frame) bool { return known.LibraryOf(f.Module) == known.Libffi })
		if at < 0 {
			return "", ""
		}
		below = below[at:]
	}
	at := slices.IndexFunc(below, func(f report.Frame) bool { return f.Role == report.Interpreter })
	if at < 0 || below[at].Unverified || !known.NeedsGIL(below[at].Function) {
		return "", ""
	}
	return report.WithoutGIL, below[at].Function + " was called by a thread that did not hold the GIL"
}

// victim is for a crash in code that visits objects which others have made.
func (s *scene) victim() (report.Cause, string) {
	if !s.isFault() && s.Kind != report.FatalPythonError && s.Kind != report.Assertion {
		return "", ""
	}
	below := s.belowOwnCode()
	// A stripped interpreter shows only that a collection is running, and that no Python code is.
	hidden := s.process.Collecting && !s.LacksGIL && s.culprit() == nil && len(below) > 0 &&
		below[len(below)-1].Role == report.Interpreter &&
		among(below, func(site *report.Site) bool { return site.Role == report.Interpreter && site.Function == "" })
	switch {
	case among(below, known.IsCollector) || hidden:
		s.blame = blame{} // whatever set the collection off is innocent
		return report.InCollector, "the garbage collector met a damaged object; " + earlierDamage
	case among(below, known.IsDeallocator):
		return report.InDeallocator, "an object was damaged or freed already; " + earlierDamage
	}
	return "", ""
}
