package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// An incident is one crash, hang or plain dump, as the formats for CI show it. Its texts are escaped for a terminal.
type incident struct {
	// label is "Crash", "Hang" or "Dump". Only a dump is no failure.
	label, title string
	kind, test   string
	facts        []fact
	frame        *report.Frame // the Python line to point at
	report       *report.Report
}

func (i *incident) failed() bool { return i.label != "Dump" }

func incidentsOf(reports []*report.Report) (incidents []incident) {
	for _, r := range reports {
		i := incident{label: "Dump", title: "no process", report: r}
		for n, p := range r.Processes {
			if crash := p.Crash; crash != nil {
				i = incident{"Crash", cmp.Or(crash.Title, crash.Signal), cmp.Or(string(crash.Kind), crash.Signal), crash.Test, crashFacts(p), crash.PythonFrame, r}
				break
			} else if n == 0 {
				i.title = fmt.Sprint("process ", p.PID)
			}
		}
		if hang := r.Hang; hang != nil {
			i = incident{label: hangLabel(hang), title: hang.Title, kind: string(hang.Reason), facts: hangFacts(hang), report: r}
			if len(hang.Stuck) > 0 {
				last := hang.Stuck[len(hang.Stuck)-1]
				i.test, i.frame = last.Test, last.PythonFrame
			}
		}
		for _, finding := range r.Findings[:min(len(r.Findings), findingsShown)] {
			i.facts = append(i.facts, findingFacts(finding)...)
		}
		i.title, i.kind, i.test = Escape(i.title), Escape(i.kind), Escape(i.test)
		incidents = append(incidents, i)
	}
	return incidents
}

func hangLabel(hang *report.Hang) string {
	if hang.Reason == report.Requested {
		return "Dump"
	}
	return "Hang"
}

func (i *incident) text(allFrames bool) string {
	var text strings.Builder
	_ = Text(&text, i.report, TextOptions{AllFrames: allFrames}) // a Builder cannot fail
	return text.String()
}
