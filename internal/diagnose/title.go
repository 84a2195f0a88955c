package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// longestTitle leaves room for "Crash: " in 100 columns.
const longestTitle = 92

// title says in a few words what went wrong, and where.
func (s *scene) title() string {
	const longestWhat = 56
	what := clip(s.what(), longestWhat)
	where := ""
	switch culprit := s.blamed(); {
	case s.isVictim():
		return what
	case s.hasOwnCycle():
		where = s.Cycle[0]
	case culprit != nil:
		where, _, _ = strings.Cut(cmp.Or(culprit.Qualname, label(culprit)), "._omp_fn.")
	case s.generated != nil && s.caller != nil:
		what = what + " in generated code, called"
		where = s.caller.Function
		return clip(what+" from "+where, longestTitle)
	case s.caller != nil:
		where = s.caller.Function
	case s.Frame != nil:
		where = label(s.Frame)
	default:
		return what
	}
	return titleOf(what, where)
}

func titleOf(what, where string) string {
	what += " in "
	if strings.Contains(where, "::") || strings.Index(where, "<") > 0 {
		where = known.ShortName(where, longestTitle-len(what))
	}
	return clip(what+where, longestTitle)
}

func clip(text string, room int) string { return ansi.Truncate(text, room, "…") }

func (s *scene) what() string {
	switch {
	case s.SentBy == report.AnotherProcess:
		return s.Signal + " from another process"
	case s.Cause == report.InDeallocator && s.culprit() != nil:
		return "release of a damaged object"
	case s.Cause == report.FileShrank:
		return "access past the end of " + path.Base(s.Mapping.Path)
	case s.Cause == report.ReadOnly && strings.HasPrefix(s.Mapping.Path, "/") && !strings.Contains(s.Mapping.Path, ".so"):
		return "write to read-only " + path.Base(s.Mapping.Path)
	case s.Cause != "":
		return map[report.Cause]string{
			report.PureVirtualCall: "pure virtual call", report.UnjoinedThread: "thread never joined",
			report.EndedAtShutdown: "daemon thread ended at shutdown", report.FreedCallback: "call of a probably freed ctypes callback",
			report.InCollector: "damaged object met by the garbage collector", report.InDeallocator: "damaged object met by a deallocator",
			report.WithoutGIL: "C API called without the GIL", report.ReadOnly: "write to read-only memory", report.TestTimeout: "test timed out",
		}[s.Cause]
	case s.Kind == report.Sanitizer:
		return cmp.Or(s.sanitizerError(), "sanitizer error")
	case s.Kind == report.UnexpectedExit && s.ExitStatus != nil:
		return fmt.Sprintf("exit(%d) during a test", *s.ExitStatus)
	case s.Kind == "" && s.SentBy == report.Itself:
		return s.Signal + " raised"
	}
	return cmp.Or(map[report.CrashKind]string{
		report.NullDereference: "null pointer dereference", report.InvalidAccess: "invalid memory access",
		report.InvalidJump: "jump to an invalid address", report.StackOverflow: "stack overflow",
		report.Abort: "abort", report.Assertion: "failed assertion", report.HeapCorruption: "heap corruption",
		report.UncaughtException: "uncaught " + cmp.Or(known.PlainName(s.CxxException), "C++ exception"),
		report.FatalPythonError:  "fatal Python error", report.Panic: "Rust panic", report.Terminate: "std::terminate with no exception",
		report.BusError: "bus error", report.IllegalInstruction: "illegal instruction", report.Arithmetic: "arithmetic fault",
	}[s.Kind], s.Signal)
}

// Unseen names a crash of which only the signal and the command are known.
func Unseen(process *report.Process) {
	program := "a process"
	if len(process.Command) > 0 {
		program = path.Base(process.Command[0])
	}
	process.Crash.Title = titleOf(process.Crash.Signal, program)
	process.Crash.Signature = digest([]string{process.Crash.Signal, "unseen", program})
}
