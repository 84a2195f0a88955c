package render

import (
	"strings"
	"testing"

	"github.com/pystackx/pystackx/report"
)

// The frame that the search found is plumbing, and so is hidden. Those that rest on it must carry the doubt.
func TestDoubtShowsOnEveryRow(t *testing.T) {
	frame := func(function string, role report.Role, unverified bool) report.Frame {
		site := &report.Site{Kind: report.Native, Function: function, Module: "/lib/" + function + ".so", Role: role}
		return report.Frame{Site: site, CFA: 0x1000, UnwoundBy: "cfi", Unverified: unverified}
	}
	stack := func(tid int, unverified bool) *report.Thread {
		frames := []report.Frame{
			{Site: &report.Site{Kind: report.Python, Function: "run"}},
			frame("outer", "", unverified), frame("inner", "", unverified), frame("PyObject_Call", report.Interpreter, unverified),
			frame("sleeper", "", false),
		}
		frames[3].UnwoundBy = "scan"
		return &report.Thread{TID: tid, Frames: frames}
	}
	// The second thread differs only in that it is verified, and must not be folded into the first.
	r := &report.Report{Schema: 1, Processes: []*report.Process{{PID: 1, Threads: []*report.Thread{stack(1, true), stack(2, false)}}}}
	for format, want := range map[string]int{"text": 2, "markdown": 2, "html": 2, "json": 3} {
		var out strings.Builder
		if err := Write(&out, format, []*report.Report{r}, TextOptions{}); err != nil {
			t.Fatal(err)
		}
		if got := strings.Count(out.String(), "unverified"); got != want || strings.Count(out.String(), "sleeper.so") != 2 {
			t.Errorf("%s marks %d rows, want %d:\n%s", format, got, want, &out)
		}
	}
}
