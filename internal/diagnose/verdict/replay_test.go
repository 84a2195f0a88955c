package verdict

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/testbed/replay"
	"github.com/pystackx/pystackx/report"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestReplay(t *testing.T) {
	var text strings.Builder
	for _, name := range replay.Names(t, "crash-") {
		process := replay.Load(t, name).Processes[0]
		crash := process.Crash
		saved := crash.Signature
		forgetVerdict(crash)
		Draw(process, owner.Rules{}, crash.Stderr)
		if crash.Signature != saved {
			t.Errorf("%s was saved as %s, and is now %s: people keep lists of signatures", name, saved, crash.Signature)
		}
		fmt.Fprintf(&text, "%s\n  = %s %s\n", name, crash.Signature, crash.Title)
		fmt.Fprintf(&text, "  kind %q, cause %q, in %s, from %s\n", crash.Kind, crash.Cause, functionOf(crash.Frame), functionOf(crash.PythonFrame))
		if crash.Explanation != "" {
			fmt.Fprintf(&text, "  %s\n", crash.Explanation)
		}
		if crash.Cycle != nil {
			fmt.Fprintf(&text, "  %v, %d times\n", crash.Cycle, crash.Repeats)
		}
	}
	replay.Golden(t, "testdata/replay.golden", text.String(), *update)
}

// forgetVerdict keeps the kinds that only memory shows.
func forgetVerdict(crash *report.Crash) {
	if crash.Kind != report.StackOverflow && crash.Kind != report.InvalidJump {
		crash.Kind = ""
	}
	crash.Title = ""
	crash.Signature = ""
	crash.Cause = ""
	crash.Explanation = ""
	crash.Frame = nil
	crash.PythonFrame = nil
	crash.Cycle = nil
}

func functionOf(f *report.Frame) string {
	if f == nil {
		return "none"
	}
	return f.Function
}
