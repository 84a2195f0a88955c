package live

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/procfs"
)

// A sleepLog knows about when each thread of a tree went to sleep. The kernel does not
// tell how long an interrupted call had waited, so the threads are looked at now and then.
type sleepLog struct {
	lock   sync.Mutex
	sleeps map[int]sleep
	// swept is when the last whole sweep began.
	swept int64
	// used is each process's processor time. While that stands still, so do its threads.
	used map[int]unix.Timespec
	seen sightings
}

// A sleep is a thread's nth, which began between two times.
type sleep struct {
	number           int
	earliest, latest int64
}

// keep sweeps until closed, in a fiftieth of one processor's time at most.
func (l *sleepLog) keep(threads func() map[int]int, closed <-chan struct{}) {
	const shortestInterval, share = 10 * time.Millisecond, 50
	runtime.LockOSThread() // for its clock
	defer runtime.UnlockOSThread()
	for {
		before := threadTime()
		l.sweep(threads())
		select {
		case <-closed:
			return
		case <-time.After(max(share*(threadTime()-before), shortestInterval)):
		}
	}
}

func threadTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used)
	return time.Duration(used.Nano())
}

func (l *sleepLog) sweep(processOf map[int]int) {
	start, sleeps, used := monotonicNow(), map[int]sleep{}, map[int]unix.Timespec{}
	for tid, pid := range processOf {
		if _, known := used[pid]; !known {
			used[pid] = processTime(pid)
		}
		// Only this goroutine writes to the log, so it may read without the lock.
		last, logged := l.sleeps[tid]
		if !logged || used[pid] != l.used[pid] {
			if s := procfs.StatusOf(tid); s.State == 'S' && s.Sleeps != last.number {
				last = sleep{s.Sleeps, l.swept, monotonicNow()}
				l.seen.look(tid)
			}
		}
		sleeps[tid] = last
	}
	l.lock.Lock()
	defer l.lock.Unlock()
	l.sleeps, l.used, l.swept = sleeps, used, start
}

// processTime reads the clock that clock_getcpuclockid(3) names.
func processTime(pid int) (used unix.Timespec) {
	const schedulerClock = 2
	_ = unix.ClockGettime(int32(^pid<<3|schedulerClock), &used)
	return used
}

// began bounds when a thread that has just stopped last went to sleep. The stop counts as one sleep more.
func (l *sleepLog) began(tid int) (earliest, latest int64) {
	now := procfs.StatusOf(tid).Sleeps
	l.lock.Lock()
	defer l.lock.Unlock()
	switch last := l.sleeps[tid]; {
	case now == 0: // gVisor does not count
		return 0, monotonicNow()
	case last.number != 0 && now == last.number+1:
		return last.earliest, last.latest
	}
	return l.swept, monotonicNow()
}
