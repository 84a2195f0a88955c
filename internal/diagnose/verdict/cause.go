package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

const earlierDamage = "the damage was probably done earlier, as by a wrong reference count, " +
	"so the code that was running may be innocent"

// cause says what happened, where the kind alone would mislead. The first rule that holds counts.
func (s *scene) cause() (cause report.Cause, explanation string) {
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
	case calls(s.inner, known.IsPureVirtual):
		return report.PureVirtualCall, "a virtual function was called on an object that was being built or destroyed"
	case calls(s.inner, known.DropsThread):
		return report.UnjoinedThread, "a std::thread was destroyed or replaced without join or detach"
	case s.TID != s.process.PID && s.isShuttingDown():
		return report.EndedAtShutdown, "the interpreter was shutting down, and ended this daemon thread as it asked for the GIL; " +
			"its C++ code could not be unwound"
	}
	return "", ""
}

func inInterpreter(site *report.Site) bool { return site.Role == report.Interpreter }

func inLibffi(frame report.Frame) bool { return known.LibraryOf(frame.Module) == known.Libffi }

// isShuttingDown goes by the crashed thread's C frames or, if they do not tell, by the main thread's.
func (s *scene) isShuttingDown() bool {
	if calls(s.inner, known.EndsThread) && owner.Among(s.inner, inInterpreter) {
		return true
	}
	return slices.ContainsFunc(s.process.Threads, func(thread *report.Thread) bool {
		return thread.TID == s.process.PID && calls(thread.Frames, known.Finalizes) && !owner.RunsPython(thread.Frames)
	})
}

func (s *scene) testTimeout() (report.Cause, string) {
	if s.Kind != report.UnexpectedExit || s.culprit() != nil {
		return "", ""
	}
	// The project's helpers have no say in who called exit.
	caller := owner.Rules{}.Culprit(s.frames)
	if caller == nil || !known.EndsSlowTests(caller.Site) {
		return "", ""
	}
	return report.TestTimeout, "pytest-timeout ended the process"
}

func (s *scene) mappedFile() (report.Cause, string) {
	m := s.Mapping
	if m == nil || s.Address == nil {
		return "", ""
	}
	isFile := strings.HasPrefix(m.Path, "/")
	writesReadOnly := s.Kind == report.InvalidAccess && s.Access == report.Write && strings.HasPrefix(m.Permissions, "r-")
	switch {
	case s.Kind == report.BusError && isFile:
		offset := uint64(*s.Address - m.Start + m.Offset)
		return report.FileShrank,
			fmt.Sprintf("%s has no data at byte %d: it shrank after it was mapped, or its disk is full or has failed", m.Path, offset)
	case writesReadOnly && m.Path == "":
		return report.ReadOnly, "the memory is read-only"
	case writesReadOnly:
		return report.ReadOnly, m.Path + " is mapped read-only there"
	}
	return "", ""
}

func (s *scene) isFault() bool {
	switch s.Kind {
	case report.NullDereference, report.InvalidAccess, report.InvalidJump, report.BusError, report.IllegalInstruction:
		return true
	}
	return false
}

// belowOwnCode returns the frames that the culprit has called, or all the inner frames if there is no culprit.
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
	below := s.belowOwnCode()
	if !s.isFault() || s.culprit() == nil || len(below) == 0 {
		return "", ""
	}
	// What a stripped libffi does not export, the program can reach only through a callback.
	enteredUnnamed := below[0].Function == "" && inLibffi(below[0])
	entered := enteredUnnamed || owner.Among(below, known.RunsCallback)
	// A living callback may fault too, as the C library measures a string that it was given.
	faultedInLibc := known.LibraryOf(below[len(below)-1].Module).IsLibc()
	if !entered || faultedInLibc {
		return "", ""
	}
	return report.FreedCallback, "C called a ctypes callback that has probably been freed; " +
		"keep a reference to it for as long as C may call it"
}

func (s *scene) withoutGIL() (report.Cause, string) {
	mayFollow := s.isFault() || s.Kind == report.FatalPythonError
	if !s.LacksGIL || !mayFollow {
		return "", ""
	}
	below := s.belowOwnCode()
	if s.culprit() == nil { // ctypes may have called the C API
		at := slices.IndexFunc(below, inLibffi)
		if at < 0 {
			return "", ""
		}
		below = below[at:]
	}
	// The function that was called is the outermost of the interpreter's below the caller.
	at := slices.IndexFunc(below, func(frame report.Frame) bool { return inInterpreter(frame.Site) })
	if at < 0 || below[at].Unverified || !known.NeedsGIL(below[at].Function) {
		return "", ""
	}
	return report.WithoutGIL, below[at].Function + " was called by a thread that did not hold the GIL"
}

// victim is for a crash in code that visits objects which other code has made.
func (s *scene) victim() (report.Cause, string) {
	if !s.isFault() && s.Kind != report.FatalPythonError && s.Kind != report.Assertion {
		return "", ""
	}
	below := s.belowOwnCode()
	switch {
	case owner.Among(below, known.IsCollector) || s.inStrippedCollector():
		s.blame = blame{} // whatever set the collection off is innocent
		return report.InCollector, "the garbage collector met a damaged object; " + earlierDamage
	case owner.Among(below, known.IsDeallocator):
		return report.InDeallocator, "an object was damaged or freed already; " + earlierDamage
	}
	return "", ""
}

// inStrippedCollector is for a stripped interpreter, which shows only that a collection is running, and no other code.
func (s *scene) inStrippedCollector() bool {
	mayBeCollecting := s.process.Collecting && !s.LacksGIL
	if !mayBeCollecting || s.culprit() != nil || len(s.inner) == 0 {
		return false
	}
	isUnnamed := func(site *report.Site) bool { return inInterpreter(site) && site.Function == "" }
	return inInterpreter(s.inner[len(s.inner)-1].Site) && owner.Among(s.inner, isUnnamed)
}
