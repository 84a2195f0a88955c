package hang

import (
	"fmt"
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/testbed/replay"
	"github.com/pystackx/pystackx/report"
)

// BenchmarkExplain grows real reports to the sizes that a dump must be quick at.
func BenchmarkExplain(b *testing.B) {
	for _, c := range []struct {
		name, scenario string
		grow           func(*report.Report)
	}{
		{"1,000 threads", "stalls-many-threads-5", func(r *report.Report) { growThreads(r.Processes[0], 1000) }},
		{"1,000 queued threads", "hangs-convoy", func(r *report.Report) { growThreads(r.Processes[0], 1000) }},
		{"20,000 tasks", "stalls-many-tasks-20", func(r *report.Report) { growTasks(r.Processes[0], 20000) }},
		{"20,000 tasks of a silent peer", "stalls-task-peers", func(r *report.Report) { growTasks(r.Processes[0], 20000) }},
		{"256 processes", "stalls-two-of-each", func(r *report.Report) { growProcesses(r, 256) }},
		{"256 ranks", "job-odd-rank", func(r *report.Report) { growProcesses(r, 256) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := replay.Load(b, c.scenario)
			c.grow(r)
			b.ReportAllocs()
			for b.Loop() {
				Explain(r, owner.Rules{})
			}
		})
	}
}

// firstFreeID is above the ids of any saved report.
const firstFreeID = 1 << 23

func growThreads(p *process, size int) {
	for len(p.Threads) < size {
		copied := *p.Threads[len(p.Threads)-1]
		copied.TID = firstFreeID + len(p.Threads)
		p.Threads = append(p.Threads, &copied)
	}
}

func growTasks(p *process, size int) {
	for len(p.Tasks) < size {
		copied := *p.Tasks[len(p.Tasks)-1]
		copied.ID = report.Addr(len(p.Tasks))
		p.Tasks = append(p.Tasks, &copied)
	}
}

// growProcesses puts each copy on a host of its own, where its ids stay valid.
func growProcesses(r *report.Report, size int) {
	for len(r.Processes) < size {
		copied := *r.Processes[len(r.Processes)-1]
		copied.Host = fmt.Sprint("n", len(r.Processes))
		if copied.Rank != nil {
			copied.Rank = new(len(r.Processes))
		}
		r.Processes = append(r.Processes, &copied)
	}
}
