package render

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed/replay"
	"github.com/pystackx/pystackx/report"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func checkGolden(t *testing.T, name, got string) {
	t.Helper()
	replay.Golden(t, filepath.Join("testdata", name), got, *update)
}

func TestGolden(t *testing.T) {
	variants := map[string]struct {
		format  string
		options TextOptions
	}{
		"txt":        {"text", TextOptions{}},
		"all.txt":    {"text", TextOptions{AllFrames: true}},
		"narrow.txt": {"text", TextOptions{Width: 50}},
		"colour.txt": {"text", TextOptions{Width: 80, Colour: true}},
		"md":         {format: "markdown"},
		"xml":        {format: "junit"},
	}
	for _, sample := range []struct {
		name     string
		report   *report.Report
		variants string
	}{
		{"groups", groupsSample(), "txt all.txt narrow.txt colour.txt"},
		{"folding", foldingSample(), "txt"},
		{"doubts", doubtsSample(), "txt all.txt narrow.txt colour.txt"},
		{"locals", localsSample(), "txt colour.txt md xml"},
		{"tasks", tasksSample(), "txt all.txt narrow.txt colour.txt"},
		{"tree", treeSample(), "txt narrow.txt colour.txt"},
		{"findings", findingsSample(), "txt all.txt narrow.txt colour.txt md"},
		{"crash", crashSample(), "txt narrow.txt colour.txt md xml"},
		{"hang", hangSample(), "txt md xml"},
	} {
		for ending := range strings.FieldsSeq(sample.variants) {
			name := sample.name + "." + ending
			variant := variants[ending]
			t.Run(name, func(t *testing.T) {
				var out strings.Builder
				if err := Write(&out, variant.format, []*report.Report{sample.report}, variant.options); err != nil {
					t.Fatal(err)
				}
				checkGolden(t, name, out.String())
			})
		}
	}
}

func TestGoldenTriage(t *testing.T) {
	for name, options := range map[string]TextOptions{"triage.txt": {}, "triage.colour.txt": {Width: 80, Colour: true}} {
		var out strings.Builder
		if err := Triage(&out, triageSample(), options); err != nil {
			t.Fatal(err)
		}
		checkGolden(t, name, out.String())
	}
}

func TestGoldenList(t *testing.T) {
	r := replay.Load(t, "job-odd-rank")
	var out strings.Builder
	if err := List(&out, r, TextOptions{Width: 80}); err != nil {
		t.Fatal(err)
	}
	checkGolden(t, "list.txt", out.String())
}

// These are whole texts of real reports. Package view has the first screen of every one.
func TestGoldenReplays(t *testing.T) {
	for _, c := range []struct{ scenario, ending, format string }{
		{"stalls-through-a-thread", "txt", "text"},
		{"service-gunicorn-sync", "txt", "text"},
		{"crash-throw-standard", "xml", "junit"},
		{"timeout-exit", "md", "markdown"},
	} {
		checkGolden(t, c.scenario+"."+c.ending, written(t, c.format, replay.Load(t, c.scenario), TextOptions{}))
	}
}
