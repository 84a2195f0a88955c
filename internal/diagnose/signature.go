package diagnose

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// signature follows the recipe in docs/crashes.md. People keep lists of signatures, so one that is right must stay.
func (s *scene) signature() string { return digest(s.signatureParts()) }

func (s *scene) signatureParts() []string {
	parts := []string{cmp.Or(string(s.Kind), s.Signal)}
	if s.SentBy == report.AnotherProcess {
		parts = append(parts, "sent")
	}
	words := s.lastingWords()
	parts = append(parts, words)
	switch {
	// What faults first, and who happens to be running, is chance.
	case s.isVictim():
		return []string{string(s.Cause)}
	case s.Cause == report.FreedCallback:
		parts = []string{string(s.Cause)}
	}
	switch culprit := s.blamed(); {
	case s.hasOwnCycle():
		parts = append(parts, slices.Sorted(slices.Values(s.Cycle))...)
	case culprit != nil && s.Kind == report.Abort && words == "" && s.helper != nil:
		parts = append(parts, label(s.helper), label(culprit))
	case culprit != nil && s.Kind == report.Abort && words == "":
		parts = append(parts, label(culprit), "")
	case culprit != nil:
		parts = append(parts, label(culprit))
	case s.caller != nil:
		parts = append(parts, path.Base(s.caller.File), s.caller.Function)
	case s.Frame != nil:
		parts = append(parts, label(s.Frame))
	}
	return parts
}

// blamed is the culprit, unless a signal from outside merely found the thread there.
func (s *scene) blamed() *report.Frame {
	if s.SentBy == report.AnotherProcess {
		return nil
	}
	return s.culprit()
}

func (s *scene) isVictim() bool {
	return s.Cause == report.InCollector || s.Cause == report.InDeallocator && s.culprit() == nil
}

func digest(parts []string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:6])
}

// hasOwnCycle is false for a cycle inside the interpreter, whose names change between versions.
func (s *scene) hasOwnCycle() bool {
	return s.caller != nil && slices.Contains(s.Cycle, s.caller.Function) ||
		s.blamed() != nil && slices.ContainsFunc(s.suspects,
			func(f *report.Frame) bool { return slices.Contains(s.Cycle, label(f)) })
}

// lastingWords prefers what the frames say to standard error, which a core does not have.
func (s *scene) lastingWords() string {
	switch {
	case s.Kind == report.Terminate && s.Cause == report.UnjoinedThread:
		return "" // only DWARF shows it
	case s.Kind == report.Terminate, s.Kind == report.UnexpectedExit:
		return string(s.Cause)
	case s.Kind == report.Sanitizer:
		return s.sanitizerError()
	case s.Kind == report.Panic && through(s.inner, known.FollowsUnwinding):
		// The frames of its cause are gone, and all panics below one entry point would be one bug.
		return lastWords(s.Crash)
	case s.Kind == report.Panic:
		for _, f := range s.inner {
			if reason := known.PanicReason(f.Function); reason != "" {
				return reason
			}
		}
		return ""
	case s.Kind == report.UncaughtException && through(s.inner, known.IsReporter):
		// One function of such a library has many checks. A message's later words are mostly the values that failed.
		const telling = 5
		words := strings.Fields(lastWords(&report.Crash{Message: s.Message}))
		return strings.Join(words[:min(len(words), telling)], " ")
	case s.MessageFromStderr && s.Kind != report.UncaughtException:
		return ""
	}
	return lastWords(s.Crash)
}

func (s *scene) sanitizerError() string {
	for _, f := range s.inner {
		if found := known.SanitizerError("", f.Function); found != "" {
			return found
		}
	}
	return known.SanitizerError(s.Message, "")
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
