package diagnose

import (
	"testing"

	"github.com/pystackx/pystackx/internal/report"
)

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
		crash := report.Crash{Signal: "SIGSEGV"}
		Crash(&crash, &thread, Clues{StackExhausted: true})
		if signatures[crash.Signature] = true; crash.Frame == nil || crash.Frame.Function != want || len(signatures) != 1 {
			t.Errorf("%d frames: %+v, want it in %s", len(thread.Frames), crash, want)
		}
	}
}
