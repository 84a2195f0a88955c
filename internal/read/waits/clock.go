package waits

import (
	"cmp"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// A Stamp is what the scheduler knows of a thread. Stopping the thread makes a new one.
type Stamp struct {
	// CPU is its processor time.
	CPU time.Duration
	// last is when it last ran, by clock. It is 0 for one that is running, and if it is not known.
	last  time.Duration
	clock procfs.Clock
	// bare is set if the clock has not been found out.
	bare  bool
	taken time.Time
}

// ReadStamp reads a thread's.
func ReadStamp(thread procfs.Dir) Stamp {
	stamp := ReadBareStamp(thread).withClock(thread)
	if stamp.CPU == 0 {
		stamp.CPU = ProcessorTime(thread)
	}
	return stamp
}

// ReadBareStamp takes a third of the time, as it leaves out the processor. With many more threads than processors, it is
// quicker to read every clock and see which fits.
func ReadBareStamp(thread procfs.Dir) Stamp {
	stamp := Stamp{bare: true, taken: time.Now()}
	stamp.last, stamp.CPU = thread.Schedule()
	return stamp
}

func (s Stamp) withClock(thread procfs.Dir) Stamp {
	s.clock, s.last = thread.AsleepSince(s.last, s.CPU)
	s.bare = false
	return s
}

// ProcessorTime returns that of a thread's whole life, as finely as the kernel tells.
func ProcessorTime(thread procfs.Dir) time.Duration {
	if _, total := thread.Schedule(); total > 0 {
		return total
	}
	stat, _ := thread.Stat()
	return stat.CPU
}

// clocks tell for how long threads have slept. The kernel stamps a thread by its processor's clock, which leaves out
// that processor's interrupts and stolen time. So clocks drift apart by minutes, and each must be read on its own
// processor. They are safe for concurrent use.
type clocks struct {
	counted sync.Once
	count   int
	lock    sync.Mutex
	// epochs has when each clock was at 0. That is the zero time for one that cannot be read.
	epochs map[procfs.Clock]time.Time
}

// Asleep returns for how long a thread had slept when its stamp was read, or 0. Its process began at started.
func (c *clocks) Asleep(tid int, stamp Stamp, started time.Time) time.Duration {
	var least time.Duration
	if stamp.bare {
		var sure bool
		least, sure = c.byAnyClock(stamp, started)
		if sure {
			return least
		}
		stamp = stamp.withClock(procfs.Thread(tid))
	}
	if stamp.last == 0 {
		return least
	}
	epoch := c.epoch(stamp.clock)
	if epoch.IsZero() {
		return 0
	}
	return max(stamp.taken.Sub(epoch)-stamp.last, time.Millisecond)
}

// byAnyClock returns the least sleep that a stamp can mean, and whether all that it can mean are nearly that.
func (c *clocks) byAnyClock(stamp Stamp, started time.Time) (least time.Duration, sure bool) {
	const slack, parts = 30 * time.Millisecond, 50
	if stamp.last == 0 {
		return 0, false
	}
	var most time.Duration
	for processor := range c.processors() {
		epoch := c.epoch(procfs.Clock{Processor: processor})
		if epoch.IsZero() {
			return 0, false
		}
		if asleep := stamp.taken.Sub(epoch) - stamp.last; asleep > -slack && asleep < stamp.taken.Sub(started)+slack {
			asleep = max(asleep, time.Millisecond)
			least = min(cmp.Or(least, asleep), asleep)
			most = max(most, asleep)
		}
	}
	return least, least > 0 && most-least < max(slack, least/parts)
}

// processors returns how many the machine has.
func (c *clocks) processors() int {
	c.counted.Do(func() { c.count = procfs.Processors() })
	return c.count
}

// AreMany reports whether some threads are so many that [ReadBareStamp] is worth using.
func (c *clocks) AreMany(threads int) bool {
	const threadsPerProcessor = 16
	return threads >= threadsPerProcessor && threads >= threadsPerProcessor*c.processors() && c.processors() > 0
}

func (c *clocks) epoch(clock procfs.Clock) time.Time {
	c.lock.Lock()
	defer c.lock.Unlock()
	epoch, known := c.epochs[clock]
	if !known {
		if c.epochs == nil {
			c.epochs = map[procfs.Clock]time.Time{}
		}
		epoch = readEpoch(clock)
		c.epochs[clock] = epoch
	}
	return epoch
}

// readEpoch gives up on a processor that a real-time thread keeps to itself.
func readEpoch(clock procfs.Clock) time.Time {
	const patience = 50 * time.Millisecond
	var allowed, only unix.CPUSet
	only.Set(clock.Processor)
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return time.Time{}
	}
	started := make(chan int, 1)
	read := make(chan time.Time, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- unix.Gettid()
		var epoch time.Time
		if unix.SchedSetaffinity(0, &only) == nil {
			if now := clock.Now(); now > 0 {
				epoch = time.Now().Add(-now)
			}
			_ = unix.SchedSetaffinity(0, &allowed)
		}
		read <- epoch
	}()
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
