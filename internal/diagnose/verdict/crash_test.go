package verdict

import (
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

// A stripped glibc leaves only its words to go by.
func TestKindOfGlibcsLastWords(t *testing.T) {
	for message, want := range map[string]report.CrashKind{
		"*** glibc detected *** python: free(): invalid pointer: 0x0000000001c2a010 ***":         report.HeapCorruption,
		"*** Error in `python': double free or corruption (fasttop): 0x0000000001c2a010 ***":     report.HeapCorruption,
		"python: malloc.c:2401: sysmalloc: Assertion `(old_top == initial_top (av))' failed.":    report.HeapCorruption,
		"Fatal glibc error: malloc.c:2599 (sysmalloc): assertion failed: old_top == initial_top": report.HeapCorruption,
		"free(): double free detected in tcache 2":                                               report.HeapCorruption,
		"python: my_malloc.c:12: take: Assertion `size > 0' failed.":                             report.Assertion,
		"*** stack smashing detected ***: python terminated":                                     report.Abort,
		"*** buffer overflow detected ***: python terminated":                                    report.Abort,
	} {
		if got := (&scene{Crash: &report.Crash{Message: message}}).kindOfAbort(); got != want {
			t.Errorf("%s: %s, want %s", message, got, want)
		}
	}
}

// Where a stack runs out is chance, and may be in the eval frame itself.
func TestOverflowIsOneBugWhereverItStops(t *testing.T) {
	turn := []report.Frame{
		{Site: &report.Site{Kind: report.Native, Function: "map_next", Module: "python", Role: report.Interpreter}},
		{Site: &report.Site{Kind: report.Native, Function: "_PyEval_EvalFrameDefault", Module: "python", Role: report.Interpreter}, Eval: true},
		{Site: &report.Site{Kind: report.Python, Function: "down", File: "app.py"}},
	}
	signatures := map[string]bool{}
	for extra, want := range []string{"_PyEval_EvalFrameDefault", "map_next", "_PyEval_EvalFrameDefault"} {
		var thread report.Thread
		for i := range 300 + extra {
			thread.Frames = append(thread.Frames, turn[i%len(turn)])
		}
		crash := report.Crash{Signal: "SIGSEGV", Kind: report.StackOverflow}
		Draw(&report.Process{Crash: &crash, Threads: []*report.Thread{&thread}}, owner.Rules{}, "")
		signatures[crash.Signature] = true
		if crash.Frame == nil || crash.Frame.Function != want || len(signatures) != 1 {
			t.Errorf("%d frames: %+v, want it in %s", len(thread.Frames), crash, want)
		}
	}
}
