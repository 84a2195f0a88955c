package render

import (
	"fmt"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// family lists the processes, with each distinct warning once.
func (t *textWriter) family(processes []*report.Process) {
	const mostListed = 8
	var family []view.Siblings
	if t.manyHosts {
		t.line(t.paint(headingStyle, view.Counted(len(processes), "process")+" on "+view.Counted(len(view.Hosts(processes)), "host")))
	} else {
		family = view.Family(processes)
	}
	for _, siblings := range family[:min(len(family), t.most(mostListed))] {
		t.siblings(siblings)
	}
	if more := len(family) - t.most(mostListed); more > 0 {
		t.line("  and ", view.Commas(more), " more; --all-frames lists them")
	}
	shown := map[string]bool{}
	for _, p := range processes {
		for _, warning := range p.Warnings {
			if !shown[warning] && len(shown) < t.most(mostListed) {
				t.warnings([]string{fmt.Sprintf("process %d: %s", p.PID, warning)})
			}
			shown[warning] = true
		}
	}
	if more := len(shown) - t.most(mostListed); more > 0 {
		t.line(view.Counted(more, "more warning"), "; --all-frames shows them")
	}
}

// tree has each distinct stack once, however many of the processes have it.
func (t *textWriter) tree(processes []*report.Process) {
	t.terse = true
	for _, stack := range view.GroupAcross(processes) {
		t.line()
		t.group(stack.Group, stack.Title()+stack.Where, nil)
	}
	t.tasks(processes)
	t.terse = false
}

func (t *textWriter) siblings(s view.Siblings) {
	const deepest = 10
	indent := 2 * min(s.Depth, deepest)
	title := s.Title()
	facts := s.Facts()
	command := t.command(s.Processes[0], t.columns-indent-lipgloss.Width(title)-2)
	t.flow("  ", indent+2, blank(indent)+t.paint(headingStyle, title), command, t.paint(faintStyle, facts))
}
