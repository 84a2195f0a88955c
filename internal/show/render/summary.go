package render

import (
	"cmp"
	"slices"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// overview is all that comes before the stacks.
func (t *textWriter) overview(r *report.Report, together bool) {
	if r.Hang != nil {
		t.verdict(view.HangLabel(r.Hang)+":", r.Hang.Title, view.HangFacts(r.Hang))
	}
	for _, p := range r.Processes {
		if p.Crash != nil {
			t.verdict("Crash:", cmp.Or(p.Crash.Title, p.Crash.Signal), view.CrashFacts(p))
		}
	}
	for _, finding := range r.Findings[:min(len(r.Findings), t.most(view.FindingsShown))] {
		t.finding(finding)
	}
	if more := len(r.Findings) - t.most(view.FindingsShown); more > 0 {
		t.line(view.Commas(more), " more findings; --all-frames shows them")
		t.line()
	}
	if r.Merged { // a node that did not answer may be the cause
		const mostWarnings = 8
		t.warnings(r.Warnings[:min(len(r.Warnings), t.most(mostWarnings))])
		if more := len(r.Warnings) - t.most(mostWarnings); more > 0 {
			t.line(view.Counted(more, "more warning"), "; --all-frames shows them")
		}
	}
	t.ranks(r.All())
	if together {
		t.family(r.Processes)
		if when := view.When(r.Processes[0]); when != "" && !t.manyHosts {
			t.line("  ", t.paint(faintStyle, when))
		}
		t.summary(r, r.Processes)
	}
	for i := 0; !together && i < len(r.Processes); i++ {
		if i > 0 {
			t.line()
		}
		t.heading(r.Processes[i])
		if r.Processes[i].Crash == nil || t.Brief || r.Processes[i].Crash.SentBy == report.AnotherProcess {
			t.summary(r, r.Processes[i:i+1])
		}
	}
	if len(r.Followed) > 0 {
		t.line(t.paint(faintStyle, "It waits for:"))
		t.family(r.Followed)
		t.summary(r, r.Followed)
	}
}

func (t *textWriter) ranks(processes []*report.Process) {
	const mostLines = 10
	lines := view.RankLines(processes)
	for _, line := range lines[:min(len(lines), t.most(mostLines))] {
		indent := 2 * min(line.Depth, 8)
		t.flow("  ", indent+4, blank(indent)+t.paint(headingStyle, line.Who), t.paint(pythonStyle, line.Where), line.Doing)
	}
	if more := len(lines) - t.most(mostLines); more > 0 {
		t.line("  and ", view.Counted(more, "more branch"), "; --all-frames shows them")
	}
	if len(lines) > 0 {
		t.line()
	}
}

func (t *textWriter) heading(p *report.Process) {
	title := view.Title(p)
	vitals := view.Vitals(p)
	command := t.command(p, t.columns-len(title)-2)
	t.flow("  ", 2, t.paint(headingStyle, title), command, t.paint(faintStyle, vitals), t.paint(faintStyle, view.When(p)))
	if p.Collecting {
		t.line(t.paint(doubtStyle, "A garbage collection is running."))
	}
	t.warnings(p.Warnings)
}

func (t *textWriter) summary(r *report.Report, processes []*report.Process) {
	const mostLines, indent, widestDoing = 12, 7, 44
	s := view.Summarise(processes, r.Findings)
	lines := s.Lines[:min(len(s.Lines), t.most(mostLines))]
	var who, doing, age int
	for _, line := range lines {
		who = max(who, lipgloss.Width(line.Who))
		age = max(age, len(line.Age))
		if size := lipgloss.Width(line.Doing); size <= widestDoing {
			doing = max(doing, size)
		}
	}
	// Columns are aligned only if that makes no line too long.
	if slices.ContainsFunc(lines, func(line view.SummaryLine) bool { return indent+who+doing+age+lipgloss.Width(line.Where)+6 > t.columns }) {
		who = 0
		doing = 0
		age = 0
	}
	for _, line := range lines {
		cells := []string{
			rightIn(indent-2, view.Commas(line.Count)) + "  " + leftIn(who, t.paint(headingStyle, line.Who)),
			leftIn(doing, line.Doing), rightIn(age, t.paint(doubtStyle, line.Age)), t.paint(pythonStyle, line.Where),
		}
		if callee := " → " + line.Callee; line.Callee != "" &&
			lipgloss.Width(view.Join("  ", slices.Clone(cells)...)+callee) <= t.columns {
			cells[3] += t.paint(faintStyle, callee)
		}
		t.flow("  ", indent+2, cells...)
	}
	hints := view.Hints(r, processes, s.Idle)
	if more := len(s.Lines) - len(lines); more > 0 {
		hints = slices.Insert(hints, 0, view.Counted(more, "more group")+": --all-frames.")
	}
	if len(hints) > 0 {
		hints[0] = blank(indent-3) + hints[0]
		t.flow("  ", indent-3, hints...)
	}
}
