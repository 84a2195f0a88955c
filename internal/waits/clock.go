package waits

import (
	"cmp"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/procfs"
)

// A Stamp is what the scheduler knows of a thread. Stopping the thread makes a new one.
type Stamp struct {
	// CPU is its processor time.
	CPU time.Duration
	// last is when it last ran, by its processor's clock. It is 0 for one that is running, and if it is not known.
	last time.Duration
	// processor is -1 if it has not been read.
	processor int
	taken     time.Time
}

// ReadStamp reads a thread's.
func ReadStamp(thread procfs.Dir) Stamp {
	stat, err := thread.Stat()
	stamp := ReadBareStamp(thread)
	if stamp.CPU, stamp.processor = cmp.Or(stamp.CPU, stat.CPU), stat.Processor; err != nil || stat.State == 'R' {
		stamp.last = 0
	}
	return stamp
}

// ReadBareStamp takes half the time, as it leaves out the processor. With many more threads than processors, it is
// quicker to read every clock and see which fits.
func ReadBareStamp(thread procfs.Dir) Stamp {
	stamp := Stamp{processor: -1, taken: time.Now()}
	stamp.last, stamp.CPU = thread.Schedule()
	return stamp
}

// clocks tell for how long threads have slept. The kernel stamps a thread by its processor's clock, which leaves out
// that processor's interrupts and stolen time. So clocks drift apart by minutes, and each must be read on its own
// processor. They are safe for concurrent use.
type clocks struct {
	counted sync.Once
	count   int
	lock    sync.Mutex
	// epochs has when each processor's clock was at 0. That is the zero time for one that cannot be read.
	epochs map[int]time.Time
}

// Asleep returns for how long a thread had slept when its stamp was read, or 0. Its process began at started.
func (c *clocks) Asleep(tid int, stamp Stamp, started time.Time) time.Duration {
	if stamp.last == 0 {
		return 0
	}
	if stamp.processor < 0 {
		least, sure := c.byAnyClock(stamp, started)
		if sure {
			return least
		}
		again := ReadStamp(procfs.Thread(tid))
		if again.last != stamp.last {
			return least
		}
		stamp.processor = again.processor
	}
	epoch := c.epoch(stamp.processor)
	if epoch.IsZero() {
		return 0
	}
	return max(stamp.taken.Sub(epoch)-stamp.last, time.Millisecond)
}

// byAnyClock returns the least sleep that a stamp can mean, and whether all that it can mean are nearly that.
func (c *clocks) byAnyClock(stamp Stamp, started time.Time) (least time.Duration, sure bool) {
	const slack, parts = 30 * time.Millisecond, 50
	var most time.Duration
	for processor := range c.processors() {
		epoch := c.epoch(processor)
		if epoch.IsZero() {
			return 0, false
		}
		if asleep := stamp.taken.Sub(epoch) - stamp.last; asleep > -slack && asleep < stamp.taken.Sub(started)+slack {
			asleep = max(asleep, time.Millisecond)
			least, most = min(cmp.Or(least, asleep), asleep), max(most, asleep)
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
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return time.Time{}
	}
	started, read := make(chan int, 1), make(chan time.Time, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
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
