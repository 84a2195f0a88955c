package render

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/report"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func checkGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	gotLines := strings.Split(got+"\n(end)", "\n")
	wantLines := strings.Split(string(want)+"\n(end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s:%d differs; -update rewrites it\n got %q\nwant %q", path, i+1, gotLines[i], wantLines[i])
		}
	}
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
