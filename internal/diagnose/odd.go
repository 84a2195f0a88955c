package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/diagnose/ranks"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

func inCollective(r *ranks.Rank) bool { return among(r.Main.Frames, known.IsCollective) }

// stays is true of a thread that has been seen not to move.
func (n *node) stays() bool {
	if progress := n.thread.Progress; progress != "" && progress != report.Moving {
		return true
	}
	return n.hasLasted() || n.thread.State == report.Stopped
}

func (g *graph) oddOnesOut() []*report.Finding {
	job := ranks.Of(g.processes)
	groups := job.Groups()
	if len(groups) < 2 {
		return g.absentRanks(job)
	}
	// Of two groups of one size, the usual one is that which waits for the other.
	if last := len(groups) - 1; len(groups[last-1]) == len(groups[last]) && inCollective(groups[last-1][0]) && !inCollective(groups[last][0]) {
		groups[last-1], groups[last] = groups[last], groups[last-1]
	}
	usual := groups[len(groups)-1]
	odd := groups[:len(groups)-1]
	few := slices.Concat(odd...)
	if len(few) > len(usual) || len(few) == len(usual) && !inCollective(usual[0]) ||
		slices.ContainsFunc(usual, func(r *ranks.Rank) bool { return !g.waitsWithOthers(r) }) ||
		slices.ContainsFunc(few, func(r *ranks.Rank) bool { return !g.timedOut && !g.staysPut(r, usual[0]) }) {
		return nil
	}
	return []*report.Finding{g.oddOneOut(job, odd, usual)}
}

// waitsWithOthers allows for MPI and NCCL, which spin.
func (g *graph) waitsWithOthers(r *ranks.Rank) bool {
	main := g.mainThread(r.Process)
	return main != nil && (main.stays() || inCollective(r) && main.thread.Progress != report.Moving)
}

// staysPut also takes a rank that polls for a child which stays.
func (g *graph) staysPut(r, usual *ranks.Rank) bool {
	main := g.mainThread(r.Process)
	return main != nil && (main.stays() || len(g.stuckChildren(r, usual)) > 0)
}

// stuckChildren returns those that a rank may be waiting for, and that are where none of a usual rank's is.
func (g *graph) stuckChildren(r, usual *ranks.Rank) (stuck []*node) {
	main := g.mainThread(r.Process)
	if main == nil || !main.waitsFor(report.OnChild, report.OnPipe, report.OnQueue, report.OnResult, report.OnFuture) &&
		!among(main.frames, known.AwaitsWorker) {
		return nil
	}
	for _, child := range r.Children {
		n := g.mainThread(child)
		if n == nil || among(n.frames, known.IsIdleSite) || !among(n.frames, runsOwnPython) || !n.stays() && !g.timedOut {
			continue
		}
		calls := ranks.CallsOf(n.thread)
		if !slices.ContainsFunc(usual.Children, func(p *report.Process) bool { return slices.Equal(ranks.CallsOf(ranks.MainThread(p)), calls) }) {
			stuck = append(stuck, n)
		}
	}
	return stuck
}

// oddOneOut has the culprit in its first step: the child that the first odd rank waits for, or else that rank.
func (g *graph) oddOneOut(job ranks.Job, odd [][]*ranks.Rank, usual []*ranks.Rank) *report.Finding {
	const mostNamed = 2
	where := func(group []*ranks.Rank) string { return job.Who(group) + " in " + ranks.Describe(group[0].Calls) }
	doing := func(who string, n *node) report.Step {
		text := who + " " + n.activity()
		if n.hasLasted() && !known.AwaitsAnswer(n.wait) {
			text += ", for " + known.Duration(n.still())
		}
		return n.step(text)
	}
	var members []*node
	var steps []report.Step
	var parts []string
	for _, group := range odd {
		first := group[0]
		for _, r := range group {
			if main := g.mainThread(r.Process); main != nil {
				members = append(members, main)
			}
		}
		children := g.stuckChildren(first, usual[0])
		for _, child := range children {
			members = append(members, child)
			steps = append(steps, doing(fmt.Sprintf("process %d, a child of rank %d,", child.process.PID, first.Number), child))
		}
		if main := g.mainThread(first.Process); main != nil {
			steps = append(steps, doing(fmt.Sprintf("rank %d, process %d,", first.Number, first.Process.PID), main))
		}
		if len(parts) < mostNamed {
			parts = append(parts, where(group))
			for _, child := range children[:min(len(children), 1)] {
				parts[len(parts)-1] += ", waiting for its child in " + child.function()
			}
		}
	}
	if more := len(odd) - mostNamed; more > 0 {
		parts = append(parts, fmt.Sprintf("others in %d more places", more))
	}
	f := newFinding(report.OddOneOut, members, "%s; %s", strings.Join(parts, "; "), where(usual))
	f.Ranks = ranks.Numbers(slices.Concat(odd...))
	f.Steps = steps
	f.Steps = append(f.Steps, doing(fmt.Sprintf("rank %d, one of the %d,", usual[0].Number, len(usual)), g.mainThread(usual[0].Process)))
	if missing := job.Missing(); missing != "" {
		f.Steps = append(f.Steps, g.mainThread(usual[0].Process).bareStep("missing from this report: "+missing))
	}
	return f
}

// absentRanks is for a job whose ranks all stay in one place, but for a few that have died or were not reached.
func (g *graph) absentRanks(job ranks.Job) []*report.Finding {
	missing := job.FewMissing()
	if missing == nil || slices.ContainsFunc(job.Ranks, func(r *ranks.Rank) bool {
		main := g.mainThread(r.Process)
		return main == nil || !main.stays() && (!g.timedOut || !inCollective(r))
	}) {
		return nil
	}
	main := g.mainThread(job.Ranks[0].Process)
	f := newFinding(report.OddOneOut, []*node{main}, "%s missing, and probably awaited by %s in %s",
		ranks.Name(missing)+map[bool]string{true: " is", false: " are"}[len(missing) == 1], job.Who(job.Ranks), ranks.Describe(job.Ranks[0].Calls))
	f.Ranks = missing
	f.Inferred = true
	f.Steps = []report.Step{main.step(fmt.Sprintf("rank %d, like all the others, %s", job.Ranks[0].Number, main.activity()))}
	return []*report.Finding{f}
}
