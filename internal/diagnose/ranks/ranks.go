// Package ranks finds the ranks of a parallel job among processes, and merges their stacks into one tree of calls.
package ranks

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// A Rank is one member of a job.
type Rank struct {
	Number  int
	Process *report.Process
	Main    *report.Thread
	// Children are its other processes, such as its loaders.
	Children []*report.Process
	// Calls leads to where its main thread is.
	Calls []Call
}

// A Job is ranks in order, and the size that their launcher has given.
type Job struct {
	Ranks []*Rank
	Size  int
}

type processID struct {
	host string
	pid  int
}

// Of returns the job that the innermost launcher has started. It has no ranks if there is none.
func Of(processes []*report.Process) Job {
	for _, launcher := range known.Launchers() {
		members := slices.DeleteFunc(slices.Clone(processes), func(p *report.Process) bool {
			return p.Rank == nil || p.RankVariable != launcher.Rank && p.RankVariable != "" || p.PythonVersion == "" || MainThread(p) == nil
		})
		if job := jobOf(members); len(job.Ranks) > 1 {
			return job
		}
	}
	return Job{}
}

// MainThread returns nil if it was not read.
func MainThread(p *report.Process) *report.Thread {
	if at := slices.IndexFunc(p.Threads, func(t *report.Thread) bool { return t.TID == p.PID }); at >= 0 {
		return p.Threads[at]
	}
	return nil
}

func jobOf(members []*report.Process) (job Job) {
	byID := map[processID]*report.Process{}
	byNumber := map[int][]*report.Process{}
	for _, p := range members {
		byID[processID{p.Host, p.PID}] = p
		byNumber[*p.Rank] = append(byNumber[*p.Rank], p)
		job.Size = max(job.Size, p.WorldSize)
	}
	isChild := func(p *report.Process) int {
		if parent := byID[processID{p.Host, p.ParentPID}]; parent != nil && *parent.Rank == *p.Rank {
			return 1
		}
		return 0
	}
	for number, family := range byNumber {
		// The rank itself is the oldest that is no child of another.
		head := slices.MinFunc(family, func(a, b *report.Process) int { return cmp.Or(isChild(a)-isChild(b), a.StartTime.Compare(b.StartTime)) })
		job.Ranks = append(job.Ranks, &Rank{Number: number, Process: head})
	}
	slices.SortFunc(job.Ranks, func(a, b *Rank) int { return a.Number - b.Number })
	// A script that only starts the real program, on every rank, is passed over.
	wrapped := func(r *Rank) *report.Process {
		if wait := MainThread(r.Process).Wait; wait != nil && wait.Kind == report.OnChild {
			if child := byID[processID{r.Process.Host, wait.OwnerPID}]; child != nil && !child.Forked && *child.Rank == r.Number {
				return child
			}
		}
		return nil
	}
	const mostWrappers = 4
	for i := 0; i < mostWrappers && !slices.ContainsFunc(job.Ranks, func(r *Rank) bool { return wrapped(r) == nil }); i++ {
		for _, r := range job.Ranks {
			byNumber[r.Number] = slices.DeleteFunc(byNumber[r.Number], func(p *report.Process) bool { return p == r.Process })
			r.Process = wrapped(r)
		}
	}
	for _, r := range job.Ranks {
		r.Main = MainThread(r.Process)
		r.Children = slices.DeleteFunc(byNumber[r.Number], func(p *report.Process) bool { return p == r.Process })
		r.Calls = CallsOf(r.Main)
	}
	return job
}

// Missing names the ranks of the job that are not there, or gives nothing.
func (j Job) Missing() string { return nameRuns(j.missing()) }

// FewMissing returns their numbers, if they are fewer than those that are there.
func (j Job) FewMissing() (numbers []int) {
	for _, run := range j.missing() {
		for n := run[0]; n <= run[1]; n++ {
			numbers = append(numbers, n)
			if len(numbers) >= len(j.Ranks) {
				return nil
			}
		}
	}
	return numbers
}

func (j Job) missing() [][2]int {
	var runs [][2]int
	next := 0
	for _, r := range j.Ranks {
		if end := min(r.Number, j.Size); end > next {
			runs = append(runs, [2]int{next, end - 1})
		}
		next = max(next, r.Number+1)
	}
	if next < j.Size {
		runs = append(runs, [2]int{next, j.Size - 1})
	}
	return runs
}

// Numbers returns those of some ranks.
func Numbers(ranks []*Rank) (numbers []int) {
	for _, r := range ranks {
		numbers = append(numbers, r.Number)
	}
	return numbers
}

// Name is such as "rank 7" or "ranks 0-6, 8-511".
func Name(numbers []int) string {
	var runs [][2]int
	for _, n := range slices.Sorted(slices.Values(numbers)) {
		if last := len(runs) - 1; last >= 0 && n <= runs[last][1]+1 {
			runs[last][1] = n
		} else {
			runs = append(runs, [2]int{n, n})
		}
	}
	return nameRuns(runs)
}

func nameRuns(runs [][2]int) string {
	const mostRuns = 4
	var parts []string
	count := 0
	for _, run := range runs {
		count += run[1] - run[0] + 1
		if len(parts) == mostRuns {
			continue
		}
		parts = append(parts, strconv.Itoa(run[0]))
		if run[1] > run[0] {
			parts[len(parts)-1] += "-" + strconv.Itoa(run[1])
		}
	}
	switch {
	case count == 0:
		return ""
	case count == 1:
		return "rank " + parts[0]
	case len(runs) > mostRuns:
		return fmt.Sprintf("ranks %s, … (%d in all)", strings.Join(parts, ", "), count)
	}
	return "ranks " + strings.Join(parts, ", ")
}

// Who is Name, with the machine of ranks that share one in a job of several.
func (j Job) Who(ranks []*Rank) string {
	host := ranks[0].Process.Host
	elsewhere := func(r *Rank) bool { return r.Process.Host != host }
	if host != "" && !slices.ContainsFunc(ranks, elsewhere) && slices.ContainsFunc(j.Ranks, elsewhere) {
		return Name(Numbers(ranks)) + " (" + host + ")"
	}
	return Name(Numbers(ranks))
}
