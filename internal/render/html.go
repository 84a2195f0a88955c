package render

import (
	"bufio"
	_ "embed"
	"html/template"
	"io"
	"strings"

	"github.com/pystackx/pystackx/internal/view"
	"github.com/pystackx/pystackx/report"
)

//go:embed page.html
var page string

// HTML writes one page that needs nothing else.
func HTML(w io.Writer, reports []*report.Report, allFrames bool) error {
	const commandRoom, positionRoom = 300, 70
	layout, err := template.New("page").Funcs(template.FuncMap{
		"lower": strings.ToLower, "escape": view.Escape, "join": view.Join, "interpreter": view.Interpreter,
		"language": view.Language, "address": view.Address, "name": view.Name, "origin": view.Origin,
		"source": view.Source, "label": view.LocalLabel,
		"position": func(f *report.Frame) string { return view.Position(f, positionRoom) },
		"command":  func(p *report.Process) string { return view.Clip(view.Command(p), commandRoom) },
		"states":   func(g view.Group, p *report.Process) string { return view.Join(", ", g.States(p.Crash)...) },
		"groups":   func(p *report.Process) []view.Group { return view.Groups(p, allFrames) },
		"tasks":    func(p *report.Process) []view.TaskGroup { return view.GroupTasks([]*report.Process{p}, allFrames) },
		"rows":     func(t *report.Thread) []view.Row { return view.Rows(t, allFrames) },
	}).Parse(page)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if err := layout.Execute(out, view.Incidents(reports)); err != nil {
		return err
	}
	return out.Flush()
}
