package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// An Incident is one crash, hang or plain dump, as the formats for CI show it.
type Incident struct {
	// Label is "Crash", "Hang" or "Dump".
	Label, Title          string
	Kind, Test, Signature string
	Facts                 []Fact
	// Frame is the Python line to point at.
	Frame  *report.Frame
	Report *report.Report
}

// Failed is false only of a dump.
func (i *Incident) Failed() bool { return i.Label != "Dump" }

// Incidents returns one for each report.
func Incidents(reports []*report.Report) (incidents []Incident) {
	for _, r := range reports {
		i := Incident{Label: "Dump", Title: "no process", Report: r}
		for n, p := range r.Processes {
			if crash := p.Crash; crash != nil {
				i = Incident{
					Label: "Crash", Title: cmp.Or(crash.Title, crash.Signal), Kind: cmp.Or(string(crash.Kind), crash.Signal),
					Test: crash.Test, Signature: crash.Signature, Facts: CrashFacts(p), Frame: crash.PythonFrame, Report: r,
				}
				break
			} else if n == 0 {
				i.Title = fmt.Sprint("process ", p.PID)
			}
		}
		if hang := r.Hang; hang != nil {
			i = Incident{
				Label: HangLabel(hang), Title: hang.Title, Kind: string(hang.Reason),
				Signature: hang.Signature, Facts: HangFacts(hang), Report: r,
			}
			if len(hang.Stuck) > 0 {
				last := hang.Stuck[len(hang.Stuck)-1]
				i.Test = last.Test
				i.Frame = last.PythonFrame
			}
		}
		for _, finding := range r.Findings[:min(len(r.Findings), FindingsShown)] {
			i.Facts = append(i.Facts, findingFacts(finding)...)
		}
		for n, line := range RankLines(r.All()) {
			i.Facts = append(i.Facts, Fact{map[bool]string{true: "ranks"}[n == 0], strings.Repeat("› ", line.Depth) + Join("  ", line.Who, line.Where, line.Doing)})
		}
		i.Title, i.Kind, i.Test = Escape(i.Title), Escape(i.Kind), Escape(i.Test)
		i.Signature = Escape(i.Signature)
		incidents = append(incidents, i)
	}
	return incidents
}

// HangLabel is "Hang", or "Dump" if the user asked for it.
func HangLabel(hang *report.Hang) string {
	if hang.Reason == report.Requested {
		return "Dump"
	}
	return "Hang"
}
