// Package replay loads the saved reports of testdata/replay, so that tests of conclusions and of their text need no
// process. testdata/replay/README.md says how to add a report. Begin at [Load].
package replay

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// A Scenario is a line of scenarios.txt. Its name begins with its family: "stalls-", "hangs-", "service-", "job-",
// "timeout-" or "crash-".
type Scenario struct {
	Name string
	// How is "hung", "healthy", "waiting" or "run". Only a hung scenario or one under "run" may have findings.
	How string
}

// Scenarios returns all of them, in the order of their file.
func Scenarios(t testing.TB) []Scenario {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(folder(t), "scenarios.txt"))
	testbed.Check(t, err)
	var scenarios []Scenario
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) > 1 && !strings.HasPrefix(line, "#") {
			scenarios = append(scenarios, Scenario{Name: fields[0], How: fields[1]})
		}
	}
	return scenarios
}

// Names returns the names of the scenarios that begin with any of the prefixes, or of all if there is no prefix.
func Names(t testing.TB, prefixes ...string) []string {
	t.Helper()
	if len(prefixes) == 0 {
		prefixes = []string{""}
	}
	scenarios := Scenarios(t)
	var names []string
	for _, prefix := range prefixes {
		for _, scenario := range scenarios {
			if strings.HasPrefix(scenario.Name, prefix) {
				names = append(names, scenario.Name)
			}
		}
	}
	if len(names) == 0 {
		t.Fatalf("no scenario begins with any of %q", prefixes)
	}
	return names
}

// Load returns a fresh copy of a scenario's report, with the conclusions that it was saved with.
func Load(t testing.TB, name string) *report.Report {
	t.Helper()
	file, err := os.Open(filepath.Join(folder(t), name+".json.gz"))
	testbed.Check(t, err)
	defer func() { _ = file.Close() }()
	text, err := gzip.NewReader(file)
	testbed.Check(t, err)
	r := &report.Report{}
	testbed.Check(t, json.NewDecoder(text).Decode(r))
	return r
}

// folder searches upward from the package under test.
func folder(t testing.TB) string {
	dir, err := os.Getwd()
	testbed.Check(t, err)
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, "testdata", "replay")
		}
	}
	t.Fatal("the test is not run inside the module")
	return ""
}

// Golden compares a text with a file, and shows the first line that differs. With update set, it rewrites the file.
func Golden(t testing.TB, file, got string, update bool) {
	t.Helper()
	if update {
		testbed.Check(t, os.WriteFile(file, []byte(got), 0o644))
	}
	want, err := os.ReadFile(file)
	testbed.Check(t, err)
	const end = "\n(the end)"
	gotLines := strings.Split(got+end, "\n")
	wantLines := strings.Split(string(want)+end, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("%s:%d differs; run with -update, and read the difference\n got: %s\nwant: %s", file, i+1, gotLines[i], wantLines[i])
			return
		}
	}
}
