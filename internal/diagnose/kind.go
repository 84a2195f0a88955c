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

func (s *scene) kind() report.CrashKind {
	switch {
	case s.Signal == "" && s.inSanitizer():
		return report.Sanitizer
	case s.Signal == "":
		return report.UnexpectedExit
	case s.Signal == "SIGABRT" && s.SentBy != report.AnotherProcess:
		return s.kindOfAbort()
	case s.Signal == "SIGABRT":
		return report.Abort
	case s.SentBy != "":
		return ""
	case s.Kind == report.StackOverflow, s.Kind == report.InvalidJump:
		return s.Kind // as memory has shown
	}
	switch address := s.Address; s.Signal {
	case "SIGSEGV":
		if address != nil && (*address < nullPage || -*address <= 4096) {
			return report.NullDereference
		}
		return report.InvalidAccess
	case "SIGBUS":
		return report.BusError
	case "SIGILL", "SIGTRAP":
		if among(s.inner, known.IsPanic) { // older Rust ends a panic that way
			return report.Panic
		}
		return report.IllegalInstruction
	case "SIGFPE":
		return report.Arithmetic
	}
	return ""
}

// inSanitizer looks only below the program's last frame, since a sanitizer also starts threads and wraps calls.
func (s *scene) inSanitizer() bool {
	for _, f := range slices.Backward(s.inner) {
		wraps := strings.Contains(f.Function, "interceptor_") || known.IsAbort(f.Function) ||
			strings.HasSuffix(f.Function, "exit") && !strings.Contains(f.Function, "::")
		switch {
		case known.InSanitizer(f.Site) && !wraps:
			return true
		case f.Role != report.System && !known.InSanitizer(f.Site):
			return false
		}
	}
	return false
}

func (s *scene) kindOfAbort() report.CrashKind {
	message := s.Message
	if s.MessageFromStderr {
		message = ""
	}
	switch {
	case through(s.inner, known.IsFatalError):
		return report.FatalPythonError
	case s.inSanitizer():
		return report.Sanitizer
	case among(s.inner, known.IsPanic):
		return report.Panic
	case through(s.inner, known.IsTerminate):
		return s.kindOfTermination()
	case known.IsSwallowedUnwinding(message):
		return report.Terminate
	case through(s.inner, known.IsHeapCheck) || known.IsHeapMessage(message):
		return report.HeapCorruption
	case through(s.inner, known.IsAssertion) || strings.Contains(message, "Assertion "):
		return report.Assertion
	}
	return s.kindOfStrippedAbort()
}

// kindOfTermination does not trust an exception that was found on the stack, as it may be one that was caught long ago.
func (s *scene) kindOfTermination() report.CrashKind {
	switch {
	case through(s.inner, known.IsPureVirtual), through(s.inner, known.DropsThread), through(s.inner, known.EndsThread),
		known.SaysNoException(s.stderr):
		return report.Terminate
	case s.CxxException != "" || s.throws():
		return report.UncaughtException
	}
	return report.Terminate
}

// throws looks only outside terminate, whose handler rethrows to learn an exception's type.
func (s *scene) throws() bool {
	at := slices.IndexFunc(s.inner, givesUp)
	return at >= 0 && known.Throws(s.inner[at].Function)
}

// kindOfStrippedAbort has only standard error to go by, where a runtime is linked in and has lost its names.
func (s *scene) kindOfStrippedAbort() report.CrashKind {
	const lastLines = 600
	stripped := among(s.inner, func(site *report.Site) bool { return site.Role == "" && site.Function == "" && site.NoReturn })
	recent := s.stderr[max(len(s.stderr)-lastLines, 0):]
	panicked, _ := known.PanicMessage(recent)
	thrown, _ := known.ThrownMessage(recent)
	switch {
	case !stripped:
	case panicked != "" || strings.Contains(recent, "non-unwinding panic"):
		return report.Panic
	case thrown != "":
		return report.UncaughtException
	case known.SaysNoException(recent):
		return report.Terminate
	}
	return report.Abort
}

// takeMessage looks in standard error for the last words that memory did not have.
func (s *scene) takeMessage() {
	if s.Kind == report.Terminate && s.CxxException != "" {
		s.CxxException = ""
		s.Message = ""
	}
	message := ""
	switch s.Kind {
	case report.UncaughtException:
		// Memory gives what() only if that is a plain getter.
		if thrown, what := known.ThrownMessage(s.stderr); thrown != "" && s.Message == s.CxxException &&
			cmp.Or(s.CxxException, thrown) == thrown {
			s.CxxException = thrown
			s.Message = ""
			message = strings.TrimSuffix(thrown+": "+what, ": ")
		}
	case report.Panic:
		message, _ = known.PanicMessage(s.stderr)
	case report.Sanitizer:
		message = known.SanitizerMessage(s.stderr)
	case report.FatalPythonError:
		message = known.FatalErrorMessage(s.stderr)
	case report.Abort, report.Assertion, report.HeapCorruption, report.UnexpectedExit:
		text := strings.TrimSpace(s.stderr)
		message = text[strings.LastIndexByte(text, '\n')+1:]
	}
	if s.Message == "" && message != "" && s.SentBy != report.AnotherProcess {
		const longest = 2048
		s.Message = strings.ToValidUTF8(message[:min(len(message), longest)], "")
		s.MessageFromStderr = true
	}
}
