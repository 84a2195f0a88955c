package waits

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/osthread"
	"github.com/pystackx/pystackx/internal/procfs"
)

// Times are what the scheduler knows of a thread. Each is 0 if it is not known.
type Times struct{ CPU, Asleep time.Duration }

// clocks tell for how long threads have slept. The kernel stamps a thread by its processor's clock, which leaves out
// that processor's interrupts and stolen time. So clocks drift apart by minutes, and each must be read on its own
// processor. They are safe for concurrent use.
type clocks struct {
	lock sync.Mutex
	// epochs has when each processor's clock was at 0. That is the zero time for one that cannot be read.
	epochs map[int]time.Time
}

// Times reads those of one thread. Stopping it sets Asleep back to 0.
func (c *clocks) Times(tid int) Times {
	thread := procfs.Thread(tid)
	stat, err := thread.Stat()
	before := time.Now()
	last, total := thread.Schedule()
	times := Times{CPU: total}
	if total == 0 {
		times.CPU = stat.CPU
	}
	if err == nil && stat.State != 'R' && last > 0 {
		if epoch := c.epoch(stat.Processor); !epoch.IsZero() {
			times.Asleep = max(before.Sub(epoch)-last, time.Millisecond)
		}
	}
	return times
}

func (c *clocks) epoch(processor int) time.Time {
	c.lock.Lock()
	defer c.lock.Unlock()
	epoch, known := c.epochs[processor]
	if !known {
		if c.epochs == nil {
			c.epochs = map[int]time.Time{}
		}
		epoch = readEpoch(processor)
		c.epochs[processor] = epoch
	}
	return epoch
}

// readEpoch gives up on a processor that a real-time thread keeps to itself.
func readEpoch(processor int) time.Time {
	const patience = 50 * time.Millisecond
	var allowed, only unix.CPUSet
	only.Set(processor)
	_ = unix.SchedGetaffinity(0, &allowed)
	started, read, done := make(chan int, 1), make(chan time.Time, 1), make(chan struct{})
	defer close(done) // until then its thread's id cannot pass to another
	osthread.Disposable(func() {
		started <- unix.Gettid()
		var epoch time.Time
		if unix.SchedSetaffinity(0, &only) == nil {
			// Asking for our own processor time brings our stamp up to date.
			_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &unix.Timespec{})
			if now, _ := procfs.Thread(unix.Gettid()).Schedule(); now > 0 {
				epoch = time.Now().Add(-now)
			}
			_ = unix.SchedSetaffinity(0, &allowed)
		}
		read <- epoch
		<-done
	})
	tid := <-started
	select {
	case epoch := <-read:
		return epoch
	case <-time.After(patience):
		_ = unix.SchedSetaffinity(tid, &allowed)
		return time.Time{}
	}
}

// monotonic returns CLOCK_MONOTONIC in seconds.
func monotonic() float64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano()).Seconds()
}

// Seconds rounds to a millisecond, as a report has it.
func Seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}

func rounded(seconds float64) float64 { return Seconds(time.Duration(seconds * float64(time.Second))) }
