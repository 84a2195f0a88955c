package render

import (
	"fmt"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/view"
	"github.com/pystackx/pystackx/report"
)

// tree lists the processes, then each distinct stack once, however many of them have it.
func (t *textWriter) tree(processes []*report.Process) {
	for _, siblings := range view.Family(processes) {
		t.siblings(siblings)
	}
	shown := map[string]bool{}
	for _, p := range processes {
		for _, warning := range p.Warnings {
			if !shown[warning] {
				t.warnings([]string{fmt.Sprintf("process %d: %s", p.PID, warning)})
			}
			shown[warning] = true
		}
	}
	t.brief = true
	for _, stack := range view.GroupAcross(processes) {
		t.line()
		t.group(stack.Group, stack.Title()+stack.Where, nil)
	}
	t.tasks(processes)
}

func (t *textWriter) siblings(s view.Siblings) {
	const deepest = 10
	indent, title, facts := 2*min(s.Depth, deepest), s.Title(), s.Facts()
	command := t.command(s.Processes[0], t.columns-indent-lipgloss.Width(title)-len(facts)-4)
	t.flow("  ", indent+2, blank(indent)+t.paint(headingStyle, title), command, t.paint(faintStyle, facts))
}
