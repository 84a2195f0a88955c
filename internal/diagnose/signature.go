package diagnose

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// signature follows the recipe in docs/crashes.md. People keep lists of signatures, so a change to it is a break.
func signature(crash *report.Crash, suspects []report.Frame) string {
	parts := []string{cmp.Or(string(crash.Kind), crash.Signal)}
	if crash.SentBy == report.AnotherProcess {
		parts, suspects = append(parts, "sent"), nil // its C frames are wherever the signal found it
	}
	words := lastWords(crash)
	parts = append(parts, words)
	switch {
	case ownCycle(crash, suspects):
		parts = append(parts, slices.Sorted(slices.Values(crash.Cycle))...)
	case len(suspects) > 0:
		parts = append(parts, label(&suspects[0]))
		// With no words, a helper that only gives up would make one bug of all its callers'.
		if crash.Kind == report.Abort && words == "" {
			parts = append(parts, callerOf(suspects))
		}
	case crash.PythonFrame != nil:
		parts = append(parts, path.Base(crash.PythonFrame.File), crash.PythonFrame.Function)
	case crash.Frame != nil:
		parts = append(parts, label(crash.Frame))
	}
	return digest(parts)
}

func digest(parts []string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:6])
}

// ownCycle is false for a cycle inside the interpreter, whose names change between versions.
func ownCycle(crash *report.Crash, suspects []report.Frame) bool {
	return crash.PythonFrame != nil && slices.Contains(crash.Cycle, crash.PythonFrame.Function) ||
		slices.ContainsFunc(suspects, func(f report.Frame) bool { return slices.Contains(crash.Cycle, label(&f)) })
}

func callerOf(suspects []report.Frame) string {
	for _, f := range suspects {
		if label(&f) != label(&suspects[0]) {
			return label(&f)
		}
	}
	return ""
}

// lastWords is the part of a message that is the same each time.
func lastWords(crash *report.Crash) string {
	switch crash.Kind {
	case report.Assertion:
		_, condition, _ := strings.Cut(crash.Message, "Assertion ")
		return condition
	case report.UncaughtException:
		return crash.CxxException
	case report.HeapCorruption:
		return "" // which check notices depends on the state of the heap
	}
	var words []string
	for word := range strings.FieldsSeq(crash.Message) {
		if !strings.ContainsAny(word, "0123456789/") {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// title says in a few words what went wrong, and where.
func title(crash *report.Crash, suspects []report.Frame) string {
	what := map[report.CrashKind]string{
		report.NullDereference: "null pointer dereference", report.InvalidAccess: "invalid memory access",
		report.InvalidJump: "jump to an invalid address", report.StackOverflow: "stack overflow",
		report.Abort: "abort", report.Assertion: "failed assertion", report.HeapCorruption: "heap corruption",
		report.UncaughtException: "uncaught " + cmp.Or(crash.CxxException, "C++ exception"), report.FatalPythonError: "fatal Python error",
		report.BusError: "bus error", report.IllegalInstruction: "illegal instruction", report.Arithmetic: "arithmetic fault",
	}[crash.Kind]
	switch {
	case crash.SentBy == report.AnotherProcess:
		what, suspects = crash.Signal+" from another process", nil
	case what == "" && crash.SentBy == report.Itself:
		what = crash.Signal + " raised"
	case what == "":
		what = crash.Signal
	}
	switch {
	case ownCycle(crash, suspects):
		return what + " in " + crash.Cycle[0]
	case len(suspects) > 0:
		return what + " in " + cmp.Or(suspects[0].Qualname, label(&suspects[0]))
	case crash.PythonFrame != nil:
		return what + " in " + crash.PythonFrame.Function
	case crash.Frame != nil:
		return what + " in " + label(crash.Frame)
	}
	return what
}

// Unseen names a crash of which only the signal and the command are known.
func Unseen(process *report.Process) {
	program := "a process"
	if len(process.Command) > 0 {
		program = path.Base(process.Command[0])
	}
	process.Crash.Title = process.Crash.Signal + " in " + program
	process.Crash.Signature = digest([]string{process.Crash.Signal, "unseen", program})
}
