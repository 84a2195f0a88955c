package inspect

import (
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// dropOtherTasks is for a dump that has read tasks unasked. It leaves those that findings name, and samples of the rest.
func dropOtherTasks(r *report.Report) {
	for _, p := range r.All() {
		named := map[report.Addr]bool{}
		for _, f := range r.Findings {
			for i := 0; i < len(f.Tasks) && slices.Contains(f.PIDs, p.PID); i++ {
				named[f.Tasks[i]] = true
			}
		}
		var kept, others []*report.Task
		for _, task := range p.Tasks {
			if named[task.ID] {
				kept = append(kept, task)
			} else {
				others = append(others, task)
			}
		}
		p.Tasks, p.TaskSamples, p.OtherTasks = kept, samplesOf(others), p.OtherTasks+len(others)
	}
}

// samplesOf takes only tasks that wait in the program's own code, and for something other than tasks.
func samplesOf(tasks []*report.Task) (samples []*report.Task) {
	const mostSamples = 8
	type sort struct {
		line *report.Site
		kind report.WaitKind
		name string
		lock report.LockID
	}
	first := map[sort]*report.Task{}
	for _, task := range tasks {
		var key sort
		for _, f := range task.Frames {
			if !known.InLibrary(f.Site) {
				key.line = f.Site
			}
		}
		if key.line == nil || len(task.Awaits) > 0 {
			continue
		}
		if w := task.Wait; w != nil {
			key.kind = w.Kind
			key.lock = w.Lock
			if w.Peer != nil {
				key.name = w.Peer.Address
			}
		}
		if sample := first[key]; sample != nil {
			// What they do not have in common is not said of the sample.
			sample.Alike++
			if sample.Wait != nil &&
				(sample.Wait.Name != task.Wait.Name || sample.Wait.Address != task.Wait.Address) {
				sample.Wait = &report.Wait{Kind: key.kind, Timed: sample.Wait.Timed, Peer: sample.Wait.Peer}
			}
		} else {
			first[key] = task
			samples = append(samples, task)
		}
	}
	slices.SortStableFunc(samples, func(a, b *report.Task) int { return b.Alike - a.Alike })
	return samples[:min(len(samples), mostSamples)]
}
