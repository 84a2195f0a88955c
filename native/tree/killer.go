package tree

import (
	"time"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/sched"
)

// parentIsAsleep reports whether a dying process's parent has not run for too long to be its killer.
func parentIsAsleep(pid int) bool {
	// Dying takes a while. A young process has little to tear down, so there most of its life will do.
	const longestDeath, shortestLife = 300 * time.Millisecond, 10 * time.Millisecond
	child, _ := procfs.Process(pid).Stat()
	needed := longestDeath
	if ran := procfs.Process(pid).Schedule().CPU; ran > shortestLife {
		needed = min(needed, max(ran, time.Since(child.Started())/2))
	}
	tids := procfs.Threads(child.Parent)
	var clocks sched.Clocks
	for _, tid := range tids {
		if clocks.Read(procfs.Thread(tid), time.Time{}).Asleep < needed {
			return false
		}
	}
	return len(tids) > 0
}
