package live

import (
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// parentIsAsleep reports whether a dying process's parent has not run for too long to be its killer.
// It moves the calling OS thread between processors.
func parentIsAsleep(pid int) bool {
	// Dying takes a while. A young process has little to tear down, so there most of its life will do.
	const longestDeath, shortestLife = 300 * time.Millisecond, 10 * time.Millisecond
	proc, err := openDirectory("/proc")
	if err != nil {
		return false
	}
	defer proc.close()
	child, _ := proc.stat(pid)
	needed := longestDeath
	if _, ran := proc.schedule(pid); ran > shortestLife {
		needed = min(needed, max(ran, time.Since(startTime(child.startTicks))/2))
	}
	parent, _ := openDirectory("/proc/" + threadFile(child.parent, "task"))
	defer parent.close()
	tids, _ := parent.numbers()
	var allowed unix.CPUSet
	if len(tids) == 0 || unix.SchedGetaffinity(0, &allowed) != nil {
		return false
	}
	defer func() { _ = unix.SchedSetaffinity(0, &allowed) }()
	for _, tid := range tids {
		// Each processor's clock leaves out its own interrupts, so "now" must be read on the same one.
		thread, _ := parent.stat(tid)
		var only unix.CPUSet
		only.Set(thread.processor)
		lastRan, _ := parent.schedule(tid)
		if thread.state == 'R' || lastRan == 0 || unix.SchedSetaffinity(0, &only) != nil {
			return false
		}
		if now, _ := proc.schedule(unix.Gettid()); now-lastRan < needed {
			return false
		}
	}
	return true
}

// schedule returns when a thread last ran, and for how long in all. Both are 0 on a kernel that does not tell.
func (d directory) schedule(tid int) (last, total time.Duration) {
	text, _ := d.read(threadFile(tid, "sched"), nil)
	value := func(key string) time.Duration {
		_, rest, _ := strings.Cut(string(text), "\n"+key)
		fields := append(strings.Fields(rest), "", "")
		milliseconds, _ := strconv.ParseFloat(fields[1], 64)
		return time.Duration(milliseconds * float64(time.Millisecond))
	}
	return value("se.exec_start"), value("se.sum_exec_runtime")
}
