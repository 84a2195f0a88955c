package crash

import (
	"bytes"
	"slices"
	"strings"
	"syscall"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

const maxMessage = 2048

func (s *crashSite) addLastWords(crash *report.Crash, c *capture.Thread) {
	for _, state := range c.States {
		if pending := s.Python.PendingException(s.Space, state); pending != "" {
			crash.PythonException = pending
		}
	}
	aborted := s.signal.Number == syscall.SIGABRT && s.raisedItself()
	if aborted || s.signal.Number == 0 {
		crash.Message = s.sanitizerReport()
	}
	if !aborted || crash.Message != "" {
		return
	}
	depth := min(len(s.frames), capture.CrashFrames)
	if eval := slices.IndexFunc(s.frames[:depth], func(f native.Frame) bool { return f.Anchored }); eval >= 0 {
		depth = eval
	}
	switch names := s.names[:depth]; {
	case slices.ContainsFunc(names, known.IsFatalError):
		crash.Message = s.fatalErrorMessage(depth)
	case slices.ContainsFunc(names, known.IsTerminate):
		crash.CxxException, crash.Message = s.uncaughtException(depth)
	default:
		crash.Message = s.abortMessage()
	}
}

func (s *crashSite) text(addr native.Addr) string {
	text, _ := native.ReadString(s.Space, addr, maxMessage)
	return strings.TrimSpace(text)
}

// abortMessage reads what glibc keeps for debuggers: a size, then the text.
func (s *crashSite) abortMessage() string {
	if len(s.frames) == 0 || s.frames[0].Module == nil {
		return ""
	}
	variable, found := s.frames[0].Module.Symbol("__abort_msg")
	if record, _ := native.ReadPointer(s.Space, variable.Start); found && record != 0 {
		return s.text(record + 4)
	}
	return ""
}

// fatalErrorMessage has no variable to read, as the interpreter writes the message out and keeps no copy.
func (s *crashSite) fatalErrorMessage(depth int) string {
	for at := depth - 1; at >= 0; at-- {
		index, takesMessage := known.FatalErrorArgument(s.names[at])
		if !takesMessage {
			continue
		}
		if message, found := s.Space.Argument(s.frames, at, index); found && s.text(message) != "" {
			return s.text(message)
		}
	}
	// Up to 3.6 it went through stdio's buffer for unbuffered streams, deep in what is now unused stack.
	const unusedStack = 16 << 10
	unused := make([]byte, unusedStack)
	if s.Space.Read(s.frames[0].SP-unusedStack, unused) != nil {
		return ""
	}
	_, rest, _ := bytes.Cut(unused, []byte("Fatal Python error: "))
	if message, _, whole := bytes.Cut(rest, []byte("\n")); whole && !bytes.ContainsRune(message, 0) {
		return string(message)
	}
	return ""
}
