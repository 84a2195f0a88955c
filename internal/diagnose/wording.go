package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

func newFinding(kind report.FindingKind, members []*node, format string, args ...any) *report.Finding {
	f := &report.Finding{Kind: kind, Summary: fmt.Sprintf(format, args...)}
	for _, n := range members {
		f.TIDs, f.PIDs = append(f.TIDs, n.TID), append(f.PIDs, n.process.PID)
	}
	slices.Sort(f.PIDs)
	f.PIDs = slices.Compact(f.PIDs)
	return f
}

func (n *node) String() string {
	if n.Name == "" {
		return fmt.Sprint("thread ", n.TID)
	}
	return fmt.Sprintf(`thread %d "%s"`, n.TID, n.Name)
}

func (n *node) withProcess() string {
	if n.TID == n.process.PID {
		return fmt.Sprint("process ", n.TID)
	}
	return fmt.Sprintf("%v of process %d", n, n.process.PID)
}

func (n *node) step(summary string) report.Step {
	step := report.Step{PID: n.process.PID, TID: n.TID, Summary: summary, PythonFrame: withoutLocals(projectLine(n.Frames, Rules{}))}
	for _, f := range belowPython(n.Frames) {
		if f.Module != "" && mayBeAtFault(&f) {
			step.Frame = withoutLocals(&f)
		}
	}
	return step
}

func withoutLocals(frame *report.Frame) *report.Frame {
	if frame == nil {
		return nil
	}
	plain := *frame
	plain.Locals = nil
	return &plain
}

// awaited follows "waits for".
func (n *node) awaited() string {
	owner := "itself"
	switch {
	case n.owner == nil || n.Wait.Kind == report.OnChild:
		return known.Awaited(n.Wait)
	case n.owner.process != n.process:
		owner = n.owner.withProcess()
	case n.owner != n:
		owner = n.owner.String()
	}
	if n.Wait.Kind == report.OnJoin {
		return owner + " to end (join)"
	}
	if n.Wait.Inferred {
		owner += " (inferred)"
	}
	return known.Awaited(n.Wait) + ", held by " + owner
}

func (n *node) waitStep() report.Step { return n.step(n.String() + " waits for " + n.awaited()) }

func deadlock(cycle []*node) *report.Finding {
	const mostNamed = 4
	var objects []string
	for _, n := range cycle {
		if object := known.Awaited(n.Wait); n.Wait.Kind == report.OnJoin {
			objects = append(objects, "a join")
		} else {
			objects = append(objects, object)
		}
	}
	f := newFinding(report.Deadlock, cycle, "%d threads wait for each other", len(cycle))
	if len(cycle) == 1 {
		f.Summary = fmt.Sprintf("%v waits for itself", cycle[0])
	}
	slices.Sort(objects)
	if len(cycle) > 1 && objects[0] == objects[len(objects)-1] {
		f.Summary += ", each through " + objects[0]
	} else if len(objects) <= mostNamed {
		f.Summary += ", through " + strings.Join(objects, " and ")
	}
	for _, n := range cycle {
		f.Steps, f.Inferred = append(f.Steps, n.waitStep()), f.Inferred || n.Wait.Inferred
	}
	return f
}

func orphanedLock(waiters []*node) *report.Finding {
	first := waiters[0]
	fate := "it has exited"
	if first.process.Forked {
		fate = "it was left behind by fork, or has exited"
	}
	f := newFinding(report.OrphanedLock, waiters, "the owner of %s no longer exists: %s", known.Awaited(first.Wait), fate)
	f.Steps, f.Inferred = []report.Step{queueStep(waiters)}, first.Wait.Inferred
	return f
}

func queueStep(waiters []*node) report.Step {
	if len(waiters) == 1 {
		return waiters[0].waitStep()
	}
	return waiters[0].step(fmt.Sprintf("%v and %d more wait for %s", waiters[0], len(waiters)-1, waiters[0].awaited()))
}

// fullPipe has the writer's stack only if its process is in the report.
func fullPipe(parent, child *node) *report.Finding {
	writer := parent.Wait.BlockedWriter
	if child == nil {
		child = &node{Thread: &report.Thread{TID: writer.TID}, process: &report.Process{PID: writer.PID}}
	}
	f := newFinding(report.FullPipe, []*node{parent, child}, "process %d waits for its child %d, which is blocked on a full pipe to it", parent.process.PID, writer.PID)
	stream := cmp.Or(map[int]string{1: "its standard output", 2: "its standard error"}[writer.FD], fmt.Sprint("its descriptor ", writer.FD))
	f.Steps = []report.Step{
		parent.step(fmt.Sprintf("%v waits for %s, and does not read %s", parent, cmp.Or(parent.Wait.Name, known.Awaited(parent.Wait)), writer.Pipe)),
		child.step(fmt.Sprintf("%s waits to write to %s, %s", child.withProcess(), writer.Pipe, stream)),
	}
	return f
}

// contention lists the holder first.
func contention(waiters []*node) *report.Finding {
	first, holder := waiters[0], waiters[0].owner
	f := newFinding(report.Contention, append([]*node{holder}, waiters...), "%d threads are queued behind %v, for %s", len(waiters), holder, known.Awaited(first.Wait))
	doing := " holds it"
	switch {
	case holder.Wait != nil && holder.Wait.Kind == report.OnSleep:
		doing += ", and sleeps"
	case holder.Wait != nil:
		doing += ", and waits for " + holder.awaited()
	case holder.Syscall != "":
		doing += ", and waits in " + holder.Syscall
	}
	f.Steps, f.Inferred = []report.Step{queueStep(waiters), holder.step(holder.String() + doing)}, first.Wait.Inferred
	return f
}
