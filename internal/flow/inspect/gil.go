package inspect

import (
	"slices"
	"time"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/report"
)

// holdPeriod is for how long a thread must keep the GIL from others.
const holdPeriod = 60 * time.Millisecond

// watchGILHolders looks for a running thread that does not hand over the GIL. A thread that does must sleep to get it back.
func watchGILHolders(processes []*report.Process) {
	const interval = 2 * time.Millisecond
	const notYetSeen = -1
	sleepCounts := map[*report.Thread]int{}
	for _, p := range processes {
		for _, t := range p.Threads {
			if mayKeepGIL(p, t) {
				sleepCounts[t] = notYetSeen
			}
		}
	}
	for started := time.Now(); len(sleepCounts) > 0 && time.Since(started) < holdPeriod; time.Sleep(interval) {
		for t, before := range sleepCounts {
			status, _ := procfs.Thread(t.TID).Status() // a thread that has ended is not running
			sleepCounts[t] = status.Sleeps
			kernelCounts := status.Switches > 0
			hasSlept := before != notYetSeen && status.Sleeps != before
			if status.State != 'R' || !kernelCounts || hasSlept {
				delete(sleepCounts, t)
			}
		}
	}
	for t := range sleepCounts {
		t.KeptGIL = true
	}
}

// mayKeepGIL reports whether a thread runs with the GIL, has run for long, and keeps another thread waiting.
func mayKeepGIL(p *report.Process, t *report.Thread) bool {
	if t.GIL != report.Holding || t.State != report.Running || t.CPUSeconds < known.Long/2 {
		return false
	}
	return slices.ContainsFunc(p.Threads, func(other *report.Thread) bool {
		return other.Wait != nil && other.Wait.Kind == report.OnGIL && other.Wait.OwnerTID == t.TID
	})
}
