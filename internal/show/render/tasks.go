package render

import (
	"slices"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

func (t *textWriter) tasks(processes []*report.Process) {
	groups := view.GroupTasks(processes, t.AllFrames)
	if len(groups) == 0 && slices.ContainsFunc(processes, func(p *report.Process) bool { return p.Tasks != nil }) {
		t.line()
		t.line("No task or greenlet is suspended.")
	}
	t.suspended = true
	for _, g := range groups {
		t.line()
		t.row(2, t.paint(headingStyle, g.Title), g.Waits, g.Awaits, t.paint(faintStyle, g.AwaitedBy))
		t.stack(g.Stack, nil)
	}
	t.suspended = false
}
