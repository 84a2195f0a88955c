// Package ranks finds the ranks of a parallel job among processes, and merges their stacks into one tree of calls.
// It only reads a report. Begin at [Of].
package ranks

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// A Rank is one member of a job.
type Rank struct {
	Number  int
	Process *report.Process
	Main    *report.Thread
	// Children are the rank's other processes, such as its loaders.
	Children []*report.Process
	// Calls leads to where the main thread is.
	Calls []Call
}

// A Job is ranks in order, and the size that their launcher has given.
type Job struct {
	Ranks []*Rank
	Size  int
}

// Of returns the job that the innermost launcher has started. The job has no ranks if there is none.
func Of(processes []*report.Process) Job {
	var ranked []*report.Process
	for _, p := range processes {
		if p.Rank != nil && p.PythonVersion != "" && MainThread(p) != nil {
			ranked = append(ranked, p)
		}
	}
	if len(ranked) < 2 {
		return Job{}
	}
	for _, launcher := range known.Launchers() {
		ofAnotherLauncher := func(p *report.Process) bool { return p.RankVariable != "" && p.RankVariable != launcher.Rank }
		members := slices.DeleteFunc(slices.Clone(ranked), ofAnotherLauncher)
		if job := jobOf(members); len(job.Ranks) > 1 {
			return job
		}
	}
	return Job{}
}

// MainThread returns nil if the main thread was not read.
func MainThread(p *report.Process) *report.Thread {
	for _, thread := range p.Threads {
		if thread.TID == p.PID {
			return thread
		}
	}
	return nil
}

func jobOf(members []*report.Process) Job {
	var job Job
	families := map[int]family{}
	for _, p := range members {
		families[*p.Rank] = append(families[*p.Rank], p)
		job.Size = max(job.Size, p.WorldSize)
	}
	for _, number := range slices.Sorted(maps.Keys(families)) {
		rank := &Rank{Number: number, Children: families[number]}
		rank.promote(families[number].head())
		job.Ranks = append(job.Ranks, rank)
	}
	job.passOverWrappers()
	for _, rank := range job.Ranks {
		rank.Main = MainThread(rank.Process)
		rank.Calls = CallsOf(rank.Main)
	}
	return job
}

// promote makes one of the rank's children the rank itself.
func (r *Rank) promote(child *report.Process) {
	r.Process = child
	r.Children = slices.DeleteFunc(r.Children, func(p *report.Process) bool { return p == child })
}

// A family is the processes that have one rank.
type family []*report.Process

// head is the rank itself: the oldest process that is no child of another.
func (f family) head() *report.Process {
	type processID struct {
		host string
		pid  int
	}
	isMember := map[processID]bool{}
	for _, p := range f {
		isMember[processID{p.Host, p.PID}] = true
	}
	generation := func(p *report.Process) int {
		if isMember[processID{p.Host, p.ParentPID}] {
			return 1
		}
		return 0
	}
	return slices.MinFunc(f, func(a, b *report.Process) int {
		return cmp.Or(generation(a)-generation(b), a.StartTime.Compare(b.StartTime))
	})
}

// passOverWrappers drops a script that, on every rank, only starts the real program.
func (j Job) passOverWrappers() {
	const mostWrappers = 4
	for range mostWrappers {
		if slices.ContainsFunc(j.Ranks, func(r *Rank) bool { return r.awaitedProgram() == nil }) {
			return
		}
		for _, rank := range j.Ranks {
			rank.promote(rank.awaitedProgram())
		}
	}
}

// awaitedProgram returns the child that the rank waits for, if that runs a program of its own.
func (r *Rank) awaitedProgram() *report.Process {
	wait := MainThread(r.Process).Wait
	if wait == nil || wait.Kind != report.OnChild {
		return nil
	}
	for _, child := range r.Children {
		if child.PID == wait.OwnerPID && child.Host == r.Process.Host && !child.Forked {
			return child
		}
	}
	return nil
}

// Missing names the ranks of the job that are not there. It is empty if all are.
func (j Job) Missing() string { return j.gaps().Named("rank") }

// FewMissing returns the numbers of the missing ranks, if they are fewer than the ranks that are there.
func (j Job) FewMissing() []int {
	var numbers []int
	for _, gap := range j.gaps() {
		for number := gap.First; number <= gap.Last; number++ {
			numbers = append(numbers, number)
			if len(numbers) >= len(j.Ranks) {
				return nil
			}
		}
	}
	return numbers
}

func (j Job) gaps() words.Spans {
	var gaps words.Spans
	next := 0
	for _, rank := range j.Ranks {
		if end := min(rank.Number, j.Size); end > next {
			gaps = append(gaps, words.Span{First: next, Last: end - 1})
		}
		next = max(next, rank.Number+1)
	}
	if next < j.Size {
		gaps = append(gaps, words.Span{First: next, Last: j.Size - 1})
	}
	return gaps
}

// Numbers returns the numbers of some ranks.
func Numbers(ranks []*Rank) []int {
	var numbers []int
	for _, rank := range ranks {
		numbers = append(numbers, rank.Number)
	}
	return numbers
}

// Name is such as "rank 7" or "ranks 0-6, 8-511".
func Name(numbers []int) string { return words.SpansOf(numbers).Named("rank") }

// Who is [Name], and adds the machine if the ranks share one and the job has others.
func (j Job) Who(ranks []*Rank) string {
	name := Name(Numbers(ranks))
	host := ranks[0].Process.Host
	isElsewhere := func(r *Rank) bool { return r.Process.Host != host }
	shareHost := host != "" && !slices.ContainsFunc(ranks, isElsewhere)
	if shareHost && slices.ContainsFunc(j.Ranks, isElsewhere) {
		return name + " (" + host + ")"
	}
	return name
}
