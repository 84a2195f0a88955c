package tree

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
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
		thread := procfs.Thread(tid)
		clock, lastRan := thread.AsleepSince(thread.Schedule())
		var only unix.CPUSet
		only.Set(clock.Processor)
		if lastRan == 0 || unix.SchedSetaffinity(0, &only) != nil || clock.Now()-lastRan < needed {
			return false
		}
	}
	return true
}
