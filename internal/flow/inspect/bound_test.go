package inspect

import (
	"strings"
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestStackBoundOrWhyThereIsNone(t *testing.T) {
	c := report.Frame{Site: &report.Site{Kind: report.Native}}
	python := report.Frame{Site: &report.Site{Kind: report.Python}}
	for _, row := range []struct {
		thread report.Thread
		top    bool
		want   string
	}{
		{report.Thread{StackBase: 0x10, StackTop: 0x20}, false, "0x10"},
		{report.Thread{StackBase: 0x10, StackTop: 0x20}, true, "0x20"},
		{report.Thread{StackBase: 0x10, State: report.Exited}, false, "has exited"},
		{report.Thread{Frames: []report.Frame{python}}, false, "cannot be read"},
		{report.Thread{Frames: []report.Frame{c, python, c}}, true, "not its own"},
		{report.Thread{Frames: []report.Frame{c, python, c}}, false, "is damaged"},
		{report.Thread{Frames: []report.Frame{c}}, false, "no Python code now"},
	} {
		bound, err := StackBound(&report.Process{PythonVersion: "3.12.0", Threads: []*report.Thread{&row.thread}}, row.top)
		got := bound.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, row.want) {
			t.Errorf("%q, want %q", got, row.want)
		}
	}
}
