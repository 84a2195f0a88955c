package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

func (g *graph) fullPipes() (findings []*report.Finding) {
	for _, n := range g.nodes {
		if n.wait == nil || n.wait.BlockedWriter == nil {
			continue
		}
		writer := n.wait.BlockedWriter
		main := g.mainThread(n.process)
		// The main thread may be the reader, and be waiting for whoever it passes the data to.
		mayRead := main != nil && main != n && !main.waitsFor(report.OnJoin, report.OnFuture)
		if writer.Alone || writer.AsleepSeconds >= known.Long && !mayRead {
			findings = append(findings, fullPipe(n, g.party(g.processOf(n, writer.PID), report.Party{TID: writer.TID})))
		}
	}
	return findings
}

// fullPipe has the writer's stack only if its process is in the report.
func fullPipe(parent, child *node) *report.Finding {
	writer := parent.wait.BlockedWriter
	if child == nil {
		child = &node{thread: &report.Thread{TID: writer.TID}, process: &report.Process{PID: writer.PID}}
	}
	f := newFinding(report.FullPipe, []*node{parent, child},
		"process %d waits for its child %d, which is blocked on a full pipe to it", parent.process.PID, writer.PID)
	stream := cmp.Or(map[int]string{1: "its standard output", 2: "its standard error"}[writer.FD],
		fmt.Sprint("its descriptor ", writer.FD))
	f.Steps = []report.Step{
		parent.step(fmt.Sprintf("%v waits for %s, and does not read %s", parent,
			cmp.Or(parent.wait.Name, known.Awaited(parent.wait)), writer.Pipe)),
		child.step(fmt.Sprintf("%s waits to write to %s, %s", child.withProcess(), writer.Pipe, stream)),
	}
	return f
}

// openPipes takes a child that has exited, or writers that are all strays, to show that nothing more is meant to come.
func (g *graph) openPipes() (findings []*report.Finding) {
	const mostNamed = 4
	for _, n := range g.nodes {
		if !n.waitsFor(report.OnPipe) || len(n.wait.Others) == 0 || !n.hasLasted() || n.stuckIn != nil ||
			among(n.frames, known.AwaitsWorker) {
			continue
		}
		w := n.wait
		if w.ExitedPID == 0 && slices.ContainsFunc(w.Others, func(o report.Other) bool { return !o.Stray }) {
			continue
		}
		keeper := w.Others[slices.IndexFunc(w.Others,
			func(o report.Other) bool { return o.PID != n.process.PID || len(w.Others) == 1 })]
		f := newFinding(report.OpenPipe, []*node{n}, "a read waits for the end of a pipe that %s keeps open",
			n.nameOther(keeper))
		f.Steps = []report.Step{n.step(fmt.Sprintf("%v has waited %s to read %s", n, known.Duration(n.still()),
			w.Name))}
		f.Inferred = w.ExitedPID == 0
		if w.ExitedPID != 0 {
			f.Steps = append(f.Steps, n.bareStep(fmt.Sprintf("its child %d has exited", w.ExitedPID)))
		}
		for _, other := range w.Others[:min(len(w.Others), mostNamed)] {
			f.Steps = append(f.Steps, n.bareStep(n.nameOther(other)+" has the writing end"))
		}
		findings = append(findings, f)
	}
	return findings
}
