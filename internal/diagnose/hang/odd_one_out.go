package hang

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/diagnose/ranks"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// oddOneOut is a few ranks of a job that are missing, or are not where all the others wait.
var oddOneOut = rule{
	kind:        report.OddOneOut,
	Description: Description{Heading: "Odd one out", NamesHosts: true},
	find:        (*graph).oddOnesOut,
	precision:   incidental,
	confirm:     confirmation{when: never},
	identify:    identifyOddOneOut,
}

func (g *graph) oddOnesOut() []*report.Finding {
	job := ranks.Of(g.processes)
	groups := job.Groups()
	if len(groups) < 2 {
		return g.absentRanks(job)
	}
	odd, usual := splitOffUsual(groups)
	few := slices.Concat(odd...)
	isMinority := len(few) < len(usual) || len(few) == len(usual) && inCollective(usual[0])
	if !isMinority || !all(usual, g.waitsWithOthers) {
		return nil
	}
	if !g.timedOut && !all(few, func(r *ranks.Rank) bool { return g.staysPut(r, usual[0]) }) {
		return nil
	}
	return []*report.Finding{g.describeOddOneOut(job, odd, usual)}
}

// splitOffUsual takes groups in order of size. Of two of one size, the usual group is that which waits for the other.
func splitOffUsual(groups [][]*ranks.Rank) (odd [][]*ranks.Rank, usual []*ranks.Rank) {
	at := len(groups) - 1
	largest := groups[at]
	next := groups[at-1]
	if len(next) == len(largest) && inCollective(next[0]) && !inCollective(largest[0]) {
		at--
	}
	return slices.Concat(groups[:at], groups[at+1:]), groups[at]
}

func inCollective(r *ranks.Rank) bool { return owner.Among(r.Main.Frames, known.IsCollective) }

// stays reports whether a thread has been seen not to move.
func (n *node) stays() bool {
	seenStill := n.Thread.Progress != "" && n.Thread.Progress != report.Moving
	return seenStill || n.hasWaitedLong() || n.isStopped()
}

// waitsWithOthers allows for MPI and NCCL, which spin.
func (g *graph) waitsWithOthers(r *ranks.Rank) bool {
	main := g.mainThread(r.Process)
	if main == nil {
		return false
	}
	return main.stays() || inCollective(r) && main.Thread.Progress != report.Moving
}

// staysPut also takes a rank that polls for a child which stays.
func (g *graph) staysPut(r, usual *ranks.Rank) bool {
	main := g.mainThread(r.Process)
	return main != nil && (main.stays() || len(g.stuckChildren(r, usual)) > 0)
}

// stuckChildren returns the children that a rank may be waiting for, and that are where no child of a usual rank is.
func (g *graph) stuckChildren(r, usual *ranks.Rank) []*node {
	main := g.mainThread(r.Process)
	if main == nil || !main.mayAwaitChild() {
		return nil
	}
	var stuck []*node
	for _, process := range r.Children {
		child := g.mainThread(process)
		atWork := child != nil && child.runsOwnCode() && !child.isAt(known.IsIdleSite)
		if !atWork || !child.stays() && !g.timedOut {
			continue
		}
		calls := ranks.CallsOf(child.Thread)
		isThere := func(p *report.Process) bool { return slices.Equal(ranks.CallsOf(ranks.MainThread(p)), calls) }
		if !slices.ContainsFunc(usual.Children, isThere) {
			stuck = append(stuck, child)
		}
	}
	return stuck
}

func (n *node) mayAwaitChild() bool {
	return n.waitsFor(report.OnChild, report.OnPipe, report.OnQueue, report.OnResult, report.OnFuture) || n.isAt(known.AwaitsWorker)
}

// describeOddOneOut has the culprit in its first step: the child that the first odd rank waits for, or else that rank.
func (g *graph) describeOddOneOut(job ranks.Job, odd [][]*ranks.Rank, usual []*ranks.Rank) *report.Finding {
	const mostNamed = 2
	var members []*node
	var steps []report.Step
	var places []string
	for _, group := range odd {
		first := group[0]
		children := g.stuckChildren(first, usual[0])
		members = append(members, g.mainThreads(group)...)
		members = append(members, children...)
		for _, child := range children {
			steps = append(steps, g.rankStep(child, fmt.Sprintf("process %d, a child of rank %d,", child.Process.PID, first.Number)))
		}
		if main := g.mainThread(first.Process); main != nil {
			steps = append(steps, g.rankStep(main, fmt.Sprintf("rank %d, process %d,", first.Number, first.Process.PID)))
		}
		place := whereRanksAre(job, group)
		if len(children) > 0 {
			place += ", waiting for its child in " + g.functionOf(children[0])
		}
		places = append(places, place)
	}
	if more := len(places) - mostNamed; more > 0 {
		places = append(places[:mostNamed], "others in "+words.Count(more, "more place"))
	}
	f := newFinding(members, "%s; %s", strings.Join(places, "; "), whereRanksAre(job, usual))
	f.Ranks = ranks.Numbers(slices.Concat(odd...))
	typical := g.mainThread(usual[0].Process)
	steps = append(steps, g.rankStep(typical, fmt.Sprintf("rank %d, one of the %d,", usual[0].Number, len(usual))))
	if missing := job.Missing(); missing != "" {
		steps = append(steps, remark(typical, "missing from this report: "+missing))
	}
	f.Steps = steps
	return f
}

func (g *graph) mainThreads(group []*ranks.Rank) []*node {
	var threads []*node
	for _, r := range group {
		if main := g.mainThread(r.Process); main != nil {
			threads = append(threads, main)
		}
	}
	return threads
}

func whereRanksAre(job ranks.Job, group []*ranks.Rank) string {
	return job.Who(group) + " in " + ranks.Describe(group[0].Calls)
}

func (g *graph) rankStep(n *node, who string) report.Step {
	// The words for a silent peer have the time already.
	if n.hasWaitedLong() && !known.AwaitsAnswer(n.wait) {
		return g.step(n, "%s %s, for %s", who, n.activity(), words.Duration(n.waited()))
	}
	return g.step(n, "%s %s", who, n.activity())
}

// absentRanks is for a job whose ranks all stay in one place, but for a few that have died or were not reached.
func (g *graph) absentRanks(job ranks.Job) []*report.Finding {
	missing := job.FewMissing()
	waits := func(r *ranks.Rank) bool {
		main := g.mainThread(r.Process)
		return main != nil && (main.stays() || g.timedOut && inCollective(r))
	}
	if missing == nil || !all(job.Ranks, waits) {
		return nil
	}
	first := job.Ranks[0]
	main := g.mainThread(first.Process)
	f := newFinding([]*node{main}, "%s %s missing, and probably awaited by %s",
		ranks.Name(missing), words.Plural(len(missing), "is", "are"), whereRanksAre(job, job.Ranks))
	f.Ranks = missing
	f.Inferred = true
	f.Steps = []report.Step{g.step(main, "rank %d, like all the others, %s", first.Number, main.activity())}
	return []*report.Finding{f}
}

// identifyOddOneOut has the ranks in the title only, since which rank is the odd one may be chance.
func identifyOddOneOut(e evidence) identity {
	culprit := e.steps[0].PythonFrame
	what := ranks.Name(e.finding.Ranks) + " stuck"
	if e.finding.Inferred {
		what = ranks.Name(e.finding.Ranks) + " missing, and the others stuck"
	}
	return identity{title: owner.Title(what, culprit.Function), places: []string{e.placeOf(culprit)}}
}
