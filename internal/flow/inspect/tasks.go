package inspect

import (
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// dropOtherTasks is for a dump that has read tasks unasked. It leaves the tasks that findings name, and samples of the rest.
func dropOtherTasks(r *report.Report) {
	for _, p := range r.All() {
		if len(p.Tasks) == 0 {
			p.Tasks = nil
			continue
		}
		named := tasksNamedIn(r.Findings, p)
		var kept, others []*report.Task
		for _, task := range p.Tasks {
			if named[task.ID] {
				kept = append(kept, task)
			} else {
				others = append(others, task)
			}
		}
		p.Tasks = kept
		p.TaskSamples = samplesOf(others)
		p.OtherTasks += len(others)
	}
}

func tasksNamedIn(findings []*report.Finding, p *report.Process) map[report.Addr]bool {
	named := map[report.Addr]bool{}
	for _, f := range findings {
		if !slices.Contains(f.PIDs, p.PID) {
			continue
		}
		for _, id := range f.Tasks {
			named[id] = true
		}
	}
	return named
}

// A taskSort is what the tasks of one sample have in common.
type taskSort struct {
	line *report.Site
	kind report.WaitKind
	lock report.LockID
	peer string
}

// sortOf takes only a task that waits in the program's own code, and for something other than tasks.
func sortOf(task *report.Task) (sort taskSort, found bool) {
	if len(task.Awaits) > 0 {
		return taskSort{}, false
	}
	for i := len(task.Frames) - 1; i >= 0 && sort.line == nil; i-- {
		if site := task.Frames[i].Site; known.IsOwn(site) {
			sort.line = site
		}
	}
	if w := task.Wait; w != nil {
		sort.kind = w.Kind
		sort.lock = w.Lock
		if w.Peer != nil {
			sort.peer = w.Peer.Address
		}
	}
	return sort, sort.line != nil
}

// samplesOf returns one task of each of the commonest sorts.
func samplesOf(tasks []*report.Task) []*report.Task {
	const mostSamples = 8
	var samples []*report.Task
	bySort := map[taskSort]*report.Task{}
	for _, task := range tasks {
		sort, found := sortOf(task)
		if !found {
			continue
		}
		if sample := bySort[sort]; sample != nil {
			addToSample(sample, task)
			continue
		}
		bySort[sort] = task
		samples = append(samples, task)
	}
	slices.SortStableFunc(samples, func(a, b *report.Task) int { return b.Alike - a.Alike })
	return samples[:min(len(samples), mostSamples)]
}

// addToSample takes out of the sample's wait what the two tasks do not have in common.
func addToSample(sample, task *report.Task) {
	sample.Alike++
	w := sample.Wait
	if w != nil && (w.Name != task.Wait.Name || w.Address != task.Wait.Address) {
		sample.Wait = &report.Wait{Kind: w.Kind, Timed: w.Timed, Peer: w.Peer}
	}
}
