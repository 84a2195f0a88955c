package inspect

import (
	"iter"

	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/read/waits"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/sched"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/report"
)

// readTimes must come before any thread is stopped. It gives no times for a core, or for a process that is crashing.
func readTimes(p *capture.Process, o Options) map[int]sched.Times {
	if !o.isLive() || !o.explains() || p.Info.Signal != nil {
		return nil
	}
	tids := p.ThreadIDs()
	tasks, err := procfs.OpenTasks(p.Info.PID)
	if err != nil {
		return nil
	}
	defer tasks.Close()
	read := make([]sched.Times, len(tids))
	work.InParallel(len(tids), p.WorkersFor(len(tids)), func(indexes iter.Seq[int]) {
		for i := range indexes {
			read[i] = o.Host.Clocks.Read(tasks.Thread(tids[i]), p.Info.Started)
		}
	})
	times := make(map[int]sched.Times, len(tids))
	for i, tid := range tids {
		times[tid] = read[i]
	}
	return times
}

func addTimes(threads []*report.Thread, times map[int]sched.Times) {
	for _, t := range threads {
		t.CPUSeconds = waits.Seconds(times[t.TID].CPU)
		// A thread that is running now has woken since its times were read.
		if t.State != report.Running {
			t.AsleepSeconds = waits.Seconds(times[t.TID].Asleep)
		}
	}
}
