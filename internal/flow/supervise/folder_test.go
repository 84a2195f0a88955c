package supervise

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

func savedCrash(t *testing.T) *report.Report {
	contents, err := archive.Load(strings.NewReader(textOf(t, "../../../testdata/reports/schema1-crash.json")))
	testbed.Check(t, err)
	return contents.Reports[0]
}

// runInto does what a run with one crash does, and returns the names of its summaries.
func runInto(t *testing.T, dir string) string {
	folder, err := OpenFolder(dir)
	testbed.Check(t, err)
	_, err = folder.save(savedCrash(t))
	testbed.Check(t, err)
	written, err := folder.summarise(false, nil)
	testbed.Check(t, err)
	var names []string
	for _, file := range written {
		names = append(names, filepath.Base(file.path))
	}
	return strings.Join(names, " ")
}

func textOf(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	testbed.Check(t, err)
	return string(text)
}

func put(t *testing.T, path, text string) { testbed.Check(t, os.WriteFile(path, []byte(text), 0o644)) }

func casesIn(t *testing.T, path string) int {
	var suites struct {
		Tests int `xml:"tests,attr"`
	}
	testbed.Check(t, xml.Unmarshal([]byte(textOf(t, path)), &suites))
	return suites.Tests
}

func unsealed(t *testing.T, format string) string {
	var text bytes.Buffer
	testbed.Check(t, render.Write(&text, format, []*report.Report{savedCrash(t)}, render.TextOptions{}))
	return text.String()
}

const (
	usualNames = "report.md report.html junit.xml"
	otherNames = "pystackx-report.md pystackx-report.html pystackx-junit.xml"
)

func TestSummariesReplaceOnlyTheirOwn(t *testing.T) {
	for name, c := range map[string]struct {
		earlierRun bool
		// change gives what someone puts in a summary's place.
		change func(ours, format string) string
		want   string
	}{
		"its own":           {true, func(ours, _ string) string { return ours }, usualNames},
		"an old release's":  {true, func(_, format string) string { return unsealed(t, format) }, usualNames},
		"old, and added to": {true, func(_, format string) string { return unsealed(t, format) + "my notes\n" }, otherNames},
		"saved from show":   {false, func(_, format string) string { return unsealed(t, format) }, otherNames},
		"someone else's":    {false, func(_, _ string) string { return "<testsuites/>" }, otherNames},
		"still empty":       {true, func(_, _ string) string { return "" }, otherNames},
		"added to":          {true, func(ours, _ string) string { return ours + "my notes\n" }, otherNames},
		"edited":            {true, func(ours, _ string) string { return strings.Replace(ours, "null", "NULL", 1) }, otherNames},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			runs := 2
			if c.earlierRun {
				runInto(t, dir)
				runs++
			}
			theirs := map[string]string{}
			for _, kind := range summaryKinds() {
				path := filepath.Join(dir, kind.name)
				ours, _ := os.ReadFile(path)
				theirs[path] = c.change(string(ours), kind.format)
				put(t, path, theirs[path])
			}
			for range 2 {
				if got := runInto(t, dir); got != c.want {
					t.Fatalf("wrote %s, want %s", got, c.want)
				}
			}
			for path, text := range theirs {
				if kept := textOf(t, path) == text; kept != (c.want == otherNames) {
					t.Errorf("%s kept: %v", path, kept)
				}
			}
			if got := casesIn(t, filepath.Join(dir, strings.Fields(c.want)[2])); got != runs {
				t.Errorf("%d cases after %d runs", got, runs)
			}
		})
	}
}

func TestSummariesLeaveLinksAndFoldersAlone(t *testing.T) {
	dir := t.TempDir()
	elsewhere := t.TempDir()
	runInto(t, elsewhere)
	testbed.Check(t, os.Symlink(elsewhere+"/junit.xml", dir+"/junit.xml"))
	testbed.Check(t, os.Symlink(elsewhere+"/absent", dir+"/report.md"))
	testbed.Check(t, os.Mkdir(dir+"/report.html", 0o755))
	put(t, dir+"/pystackx-junit.xml", "mine too")
	if got := runInto(t, dir); got != "pystackx-report.md pystackx-report.html pystackx-2-junit.xml" {
		t.Error(got)
	}
	for _, link := range []string{"junit.xml", "report.md"} {
		_, err := os.Readlink(filepath.Join(dir, link))
		testbed.Check(t, err)
	}
}

func TestOtherJSONDoesNotCrowdOutReports(t *testing.T) {
	dir := t.TempDir()
	for i := range maxWhole {
		put(t, fmt.Sprintf("%s/result-%d.json", dir, i), `{"status": "passed"}`)
	}
	runInto(t, dir)
	if casesIn(t, dir+"/junit.xml") != 1 || textOf(t, dir+"/result-0.json") != `{"status": "passed"}` {
		t.Error(textOf(t, dir+"/junit.xml"))
	}
}

func TestTwoRunsShareTheirSummaries(t *testing.T) {
	for range 10 {
		dir := t.TempDir()
		var runs sync.WaitGroup
		for range 2 {
			runs.Go(func() {
				if got := runInto(t, dir); got != usualNames {
					t.Error(got)
				}
			})
		}
		runs.Wait()
		if got := casesIn(t, dir+"/junit.xml"); got != 2 {
			t.Errorf("%d cases", got)
		}
	}
}
