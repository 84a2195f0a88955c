package hang

import (
	"flag"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/testbed/replay"
	"github.com/pystackx/pystackx/report"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestReplay(t *testing.T) {
	var text strings.Builder
	for _, scenario := range replay.Scenarios(t) {
		if strings.HasPrefix(scenario.Name, "crash-") {
			continue
		}
		r := replay.Load(t, scenario.Name)
		Explain(r, owner.Rules{})
		if found := len(r.Findings) > 0; scenario.How != "run" && found != (scenario.How == "hung") {
			t.Errorf("%s is %s, and has %d findings", scenario.Name, scenario.How, len(r.Findings))
		}
		fmt.Fprintln(&text, scenario.Name)
		for _, f := range r.Findings {
			writeFinding(&text, f)
		}
		// A plain dump has no signature, so each is given the one that it would have at a time-out.
		if len(r.Findings) > 0 || r.Hang != nil {
			r.Hang = &report.Hang{Reason: report.Timeout}
			Conclude(r, owner.Rules{})
			fmt.Fprintf(&text, "  = %s %s\n", r.Hang.Signature, r.Hang.Title)
		}
	}
	replay.Golden(t, "testdata/replay.golden", text.String(), *update)
}

func writeFinding(text *strings.Builder, f *report.Finding) {
	fmt.Fprintf(text, "  %s: %s\n", f.Kind, f.Summary)
	fmt.Fprintf(text, "    threads %v, %d tasks, %d queued\n", f.TIDs, len(f.Tasks), f.Queued+f.QueuedTasks)
	for _, step := range f.Steps {
		fmt.Fprintf(text, "    %s", step.Summary)
		if line := step.PythonFrame; line != nil {
			fmt.Fprintf(text, " @ %s %s:%d", line.Function, path.Base(line.File), line.Line)
		}
		if step.Frame != nil {
			fmt.Fprintf(text, " > %s", step.Frame.Function)
		}
		fmt.Fprintln(text)
	}
}
