package inspect

import (
	"iter"
	"time"

	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/read/waits"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/report"
)

// readStamps must come before any thread is stopped. It gives none for a core, or for a process that is crashing.
func readStamps(p *capture.Process, tids []int, o Options) map[int]waits.Stamp {
	if o.descriptors == nil || !o.explains() || p.Info.Signal != nil {
		return nil
	}
	tasks, err := procfs.OpenTasks(p.Info.PID)
	if err != nil {
		return nil
	}
	defer tasks.Close()
	readStamp := waits.ReadStamp
	if o.Host.AreMany(len(tids)) {
		readStamp = waits.ReadBareStamp
	}
	read := make([]waits.Stamp, len(tids))
	work.InParallel(len(tids), p.WorkersFor(len(tids)), func(indexes iter.Seq[int]) {
		for i := range indexes {
			read[i] = readStamp(tasks.Thread(tids[i]))
		}
	})
	stamps := make(map[int]waits.Stamp, len(tids))
	for i, tid := range tids {
		stamps[tid] = read[i]
	}
	return stamps
}

// sleepsOf has to visit the processors, to read their clocks.
func sleepsOf(p *capture.Process, stamps map[int]waits.Stamp, host *waits.Host) map[int]time.Duration {
	sleeps := make(map[int]time.Duration, len(stamps))
	for tid, stamp := range stamps {
		sleeps[tid] = host.Asleep(tid, stamp, p.Info.Started)
	}
	return sleeps
}

func addTimes(threads []*report.Thread, stamps map[int]waits.Stamp, sleeps map[int]time.Duration) {
	for _, t := range threads {
		// One that is running now has woken since.
		t.CPUSeconds = waits.Seconds(stamps[t.TID].CPU)
		if t.State != report.Running {
			t.AsleepSeconds = waits.Seconds(sleeps[t.TID])
		}
	}
}
