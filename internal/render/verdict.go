package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/pystackx/pystackx/report"
)

// A fact is one line of a verdict. Its text is escaped already.
type fact struct{ label, text string }

func crashFacts(p *report.Process) []fact {
	crash := p.Crash
	signal := Escape(crash.Signal)
	switch {
	case crash.Address != nil:
		signal += " at address " + crash.Address.String()
	case crash.SenderPID != 0:
		signal += fmt.Sprintf(", sent by another process (pid %d)", crash.SenderPID)
	case crash.SentBy == report.AnotherProcess:
		signal += ", sent by another process (which one is not recorded)"
	case crash.SentBy == report.Itself:
		signal += ", raised by the process itself"
	}
	thread := fmt.Sprint(crash.TID)
	for _, t := range p.Threads {
		if t.TID == crash.TID && t.Name != "" {
			thread += " " + quoted(t.Name)
		}
	}
	facts := []fact{{"signal", signal}, {"thread", thread}, {"test", testOf(crash.Test, crash.Worker)}, {"message", Escape(crash.Message)}, {"pending", Escape(crash.PythonException)}}
	if len(crash.Cycle) > 0 {
		facts = append(facts, fact{"cycle", fmt.Sprintf("%s, %s times", Escape(strings.Join(crash.Cycle, " → ")), withCommas(crash.Repeats))})
	}
	if f := crash.Frame; f != nil {
		facts = append(facts, fact{"C", describeFrame(f)})
	}
	if f := crash.PythonFrame; f != nil {
		facts = append(facts, fact{"Python", describeFrame(f)}, fact{"", sourceOf(f)})
	}
	return append(facts, fact{"signature", Escape(crash.Signature)})
}

func testOf(test, worker string) string {
	if worker != "" {
		worker = "(on " + worker + ")"
	}
	return Escape(joinPresent("  ", test, worker))
}

func hangFacts(hang *report.Hang) []fact {
	after := (time.Duration(hang.Seconds*1000) * time.Millisecond).Round(100 * time.Millisecond).String()
	facts := []fact{{"reason", cmp.Or(map[report.HangReason]string{
		report.Timeout: "timed out after " + after, report.IdleTimeout: "timed out after " + after + " with no output",
		report.Terminated: "SIGTERM after " + after, report.Requested: "SIGQUIT after " + after + "; the command goes on",
	}[hang.Reason], Escape(string(hang.Reason)))}}
	for _, stuck := range hang.Stuck {
		facts = append(facts, fact{"process", fmt.Sprint(stuck.PID)}, fact{"test", testOf(stuck.Test, stuck.Worker)})
		if f := stuck.PythonFrame; f != nil {
			facts = append(facts, fact{"Python", describeFrame(f)}, fact{"", sourceOf(f)})
		}
	}
	return append(facts, fact{"signature", Escape(hang.Signature)})
}

func describeFrame(f *report.Frame) string {
	const room = 44
	return joinPresent("  ", NameOf(f), positionOf(f, room), originOf(f))
}

// verdict puts the answer first.
func (t *textWriter) verdict(heading, title string, facts []fact) {
	const labelWidth = len("signature ")
	t.paragraph(t.paint(alarmStyle, heading), t.paint(headingStyle, Escape(title)))
	for _, f := range facts {
		if f.text == "" {
			continue
		}
		label := "  " + t.paint(faintStyle, fmt.Sprintf("%-*s", labelWidth, f.label))
		if f.label == "" {
			label += "  "
		}
		t.paragraph(label, f.text)
	}
	t.line()
}
