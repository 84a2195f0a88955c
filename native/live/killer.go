package live

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/procfs"
)

// parentIsAsleep reports whether a dying process's parent has not run for too long to be its killer.
// It moves the calling OS thread between processors.
func parentIsAsleep(pid int) bool {
	// Dying takes a while. A young process has little to tear down, so there most of its life will do.
	const longestDeath, shortestLife = 300 * time.Millisecond, 10 * time.Millisecond
	child, _ := procfs.Process(pid).Stat()
	needed := longestDeath
	if _, ran := procfs.Process(pid).Schedule(); ran > shortestLife {
		needed = min(needed, max(ran, time.Since(child.Started())/2))
	}
	tids := procfs.Threads(child.Parent)
	var allowed unix.CPUSet
	if len(tids) == 0 || unix.SchedGetaffinity(0, &allowed) != nil {
		return false
	}
	defer func() { _ = unix.SchedSetaffinity(0, &allowed) }()
	for _, tid := range tids {
		// Each processor's clock leaves out its own interrupts, so "now" must be read on the same one.
		thread, _ := procfs.Thread(tid).Stat()
		var only unix.CPUSet
		only.Set(thread.Processor)
		lastRan, _ := procfs.Thread(tid).Schedule()
		if thread.State == 'R' || lastRan == 0 || unix.SchedSetaffinity(0, &only) != nil {
			return false
		}
		if now, _ := procfs.Thread(unix.Gettid()).Schedule(); now-lastRan < needed {
			return false
		}
	}
	return true
}
