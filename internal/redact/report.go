package redact

import (
	"slices"

	"github.com/pystackx/pystackx/report"
)

// A masker goes through one report.
type masker struct {
	variables bool
	seen      map[*report.Site]bool
}

// Report masks, in place, the passwords in every text that came from the target. If variables is set, it also masks
// the whole value of each variable that is named as a secret.
func Report(r *report.Report, variables bool) {
	m := masker{variables, map[*report.Site]bool{}}
	all(r.Warnings)
	for _, p := range r.All() {
		m.process(p)
	}
	for i := 0; r.Hang != nil && i < len(r.Hang.Stuck); i++ {
		each(&r.Hang.Stuck[i].Test)
		m.frame(r.Hang.Stuck[i].PythonFrame)
	}
	for _, finding := range r.Findings {
		each(&finding.Summary)
		for i := range finding.Steps {
			each(&finding.Steps[i].Summary)
			m.frame(finding.Steps[i].Frame)
			m.frame(finding.Steps[i].PythonFrame)
		}
	}
}

func each(texts ...*string) {
	for _, text := range texts {
		*text = Text(*text)
	}
}

func all(texts []string) {
	for i := range texts {
		each(&texts[i])
	}
}

func (m masker) process(p *report.Process) {
	p.Command = Command(p.Command)
	each(&p.Test)
	all(p.Warnings)
	for _, t := range p.Threads {
		each(&t.Name)
		m.frames(t.Frames)
		maskWait(t.Wait)
	}
	for _, task := range slices.Concat(p.Tasks, p.TaskSamples) {
		each(&task.Name)
		m.frames(task.Frames)
		maskWait(task.Wait)
	}
	if c := p.Crash; c != nil {
		each(&c.Title, &c.Message, &c.PythonException, &c.Stderr, &c.Test)
		m.frame(c.Frame)
		m.frame(c.PythonFrame)
	}
}

func maskWait(wait *report.Wait) {
	if wait == nil {
		return
	}
	for i := range wait.Others {
		wait.Others[i].Command = Command(wait.Others[i].Command)
	}
	if wait.Peer != nil {
		each(&wait.Peer.Address)
	}
}

func (m masker) frames(frames []report.Frame) {
	for i := range frames {
		m.frame(&frames[i])
	}
}

func (m masker) frame(f *report.Frame) {
	if f == nil {
		return
	}
	if !m.seen[f.Site] {
		m.seen[f.Site] = true
		if masked := Source(f.Source); masked != f.Source {
			f.Source, f.CallStart, f.CallEnd = masked, 0, 0
		}
	}
	for i := range f.Locals {
		if local := &f.Locals[i]; m.variables && IsSecret(local.Name) {
			local.Value = Mask
		} else {
			each(&local.Value)
		}
	}
}
