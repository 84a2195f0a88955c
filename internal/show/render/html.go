package render

import (
	"bufio"
	_ "embed"
	"html/template"
	"io"
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

//go:embed page.html
var page string

type pageStack struct {
	Unsure string
	Rows   []view.Row
}

// HTML writes one page that needs nothing else.
func HTML(w io.Writer, reports []*report.Report, allFrames bool) error {
	const commandRoom, positionRoom = 300, 70
	name := view.ShortName
	if allFrames {
		name = view.Name
	}
	layout, err := template.New("page").Funcs(template.FuncMap{
		"lower": strings.ToLower, "escape": view.Escape, "join": view.Join, "interpreter": view.Interpreter,
		"language": view.Language, "address": view.Address, "name": name, "origin": view.Origin,
		"source": view.Source, "label": view.LocalLabel, "registers": view.Registers, "lines": view.Lines,
		"summary":  func(p *report.Process) view.Summary { return view.Summarise([]*report.Process{p}, nil) },
		"indexed":  view.HasIndex,
		"position": func(f *report.Frame) string { return view.Position(f, positionRoom) },
		"command":  func(p *report.Process) string { return view.Clip(view.Command(p), commandRoom) },
		"states":   func(g view.Group, p *report.Process) string { return view.Join(", ", g.States(p.Crash)...) },
		"groups":   func(p *report.Process) []view.Group { return view.Groups(p, allFrames) },
		"tasks":    func(p *report.Process) []view.TaskGroup { return view.GroupTasks([]*report.Process{p}, allFrames) },
		"stack": func(t *report.Thread, crash *report.Crash) pageStack {
			return pageStack{t.Unsure, view.Rows(t, allFrames, crash)}
		},
	}).Parse(page)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if err := layout.Execute(out, view.Bugs(reports)); err != nil {
		return err
	}
	return out.Flush()
}
