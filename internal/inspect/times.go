package inspect

import (
	"iter"

	"github.com/pystackx/pystackx/internal/capture"
	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/internal/waits"
	"github.com/pystackx/pystackx/internal/work"
	"github.com/pystackx/pystackx/report"
)

// readStamps must come before any thread is stopped. It gives none for a core, or for a process that is crashing.
func readStamps(p *capture.Process, o Options) map[int]waits.Stamp {
	if o.descriptors == nil || !o.explains() || p.Info.Signal != nil {
		return nil
	}
	tids, _ := p.SelectThreads()
	tasks, err := procfs.OpenTasks(p.Info.PID)
	if err != nil {
		return nil
	}
	defer tasks.Close()
	read := make([]waits.Stamp, len(tids))
	work.InParallel(len(tids), p.WorkersFor(len(tids)), func(indexes iter.Seq[int]) {
		for i := range indexes {
			read[i] = waits.ReadStamp(tasks.Thread(tids[i]))
		}
	})
	stamps := make(map[int]waits.Stamp, len(tids))
	for i, tid := range tids {
		stamps[tid] = read[i]
	}
	return stamps
}

// readClocks does ahead of time what addTimes would have to wait for.
func readClocks(host *waits.Host, stamps map[int]waits.Stamp) {
	for _, stamp := range stamps {
		host.Asleep(stamp)
	}
}

func addTimes(threads []*report.Thread, stamps map[int]waits.Stamp, host *waits.Host) {
	for _, t := range threads {
		stamp, known := stamps[t.TID]
		// One that is running now has woken since.
		if t.CPUSeconds = waits.Seconds(stamp.CPU); known && t.State != report.Running {
			t.AsleepSeconds = waits.Seconds(host.Asleep(stamp))
		}
	}
}
