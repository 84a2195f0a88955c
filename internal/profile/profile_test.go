package profile

import (
	"strings"
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestNamesStayText(t *testing.T) {
	r := NewRecording()
	hostile := "a;b\n</script><img src=x>\x1b"
	r.Count(r.Stack([]*Call{{Label: hostile}, {Frames: []report.Frame{{Site: &report.Site{Kind: report.Python, Function: hostile, File: hostile, Line: 1}}}}}))
	for name, sound := range map[string]func(string) bool{
		"x.folded": func(text string) bool { return strings.Count(text, ";") == 1 && strings.Count(text, "\n") == 1 },
		"x.html": func(text string) bool {
			return strings.Count(text, "</script>") == 2 && !strings.Contains(text, "<img")
		},
	} {
		var text strings.Builder
		write, _ := WriterFor(name)
		if err := write(r.Finish(About{Title: hostile}, false), &text); err != nil || !sound(text.String()) || strings.Contains(text.String(), "\x1b") {
			t.Error(name, err, text.String())
		}
	}
}

func TestEndlessVarietyIsBoundedAndCounted(t *testing.T) {
	r, root := NewRecording(), &Call{Label: "root"}
	const samples = maxNodes + 1000
	for range samples {
		r.Count(r.Stack([]*Call{root, {}}))
	}
	if len(r.tree.nodes) > maxNodes+1 || r.Samples != samples || r.Cut < 1000 {
		t.Errorf("%d nodes, %+v", len(r.tree.nodes), r.Tally)
	}
}
