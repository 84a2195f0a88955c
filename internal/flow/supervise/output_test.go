package supervise

import (
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/testbed"
)

func TestReportGoesEverywhereThatItIsWanted(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GITHUB_ACTIONS", "true")
	t.Setenv("GITHUB_STEP_SUMMARY", dir+"/step.md")
	put(t, dir+"/junit.xml", "the test runner's")
	folder, err := OpenFolder(dir)
	testbed.Check(t, err)
	display := render.TextOptions{Brief: true}
	var stderr, brief strings.Builder
	out := &publisher{Output: Output{Stderr: &stderr, Format: "text", Display: func() render.TextOptions { return display }, Folder: folder}}

	out.publish(savedCrash(t))
	out.summarise()

	testbed.Check(t, render.Text(&brief, savedCrash(t), display))
	for _, want := range []string{"\n" + brief.String() + "\n", "\n::error ", "pystackx: saved ", "junit.xml alone"} {
		if strings.Count(stderr.String(), want) != 1 {
			t.Errorf("want %q once in\n%s", want, &stderr)
		}
	}
	if !strings.Contains(textOf(t, dir+"/step.md"), "null_read") || casesIn(t, dir+"/pystackx-junit.xml") != 1 {
		t.Error("a summary lacks the crash")
	}
}
