// Package sched tells for how long a thread has run, and for how long it has been asleep.
//
// The kernel stamps a thread by its processor's clock, which leaves out that processor's interrupts and stolen time.
// So the clocks drift apart by minutes, and each must be read on its own processor. The package reads /proc, and
// moves one of the caller's own threads to a processor for a moment. It never touches a target.
//
// Begin with [Clocks.Read].
package sched

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// Times is what the scheduler knows of a thread.
type Times struct {
	// CPU is the processor time of the thread's whole life.
	CPU time.Duration
	// Asleep is 0 for a running thread, and if the time is not known.
	Asleep time.Duration
}

// Clocks remembers the processors' clocks. Its zero value is ready, and it is safe for concurrent use.
type Clocks struct {
	lock sync.Mutex
	// epochs has the moment at which each clock stood at 0, or the zero time for a clock that cannot be read.
	epochs map[clock]time.Time

	threadsRead atomic.Int64
	counted     sync.Once
	processors  int
	surveyed    sync.Once
	// allEpochs has an epoch for each processor, or none if any is missing.
	allEpochs []time.Time
}

// Read returns a thread's times. A stop ends a sleep, so Read must come before any. The thread's process began at
// started, which is the zero time if that is not known.
func (c *Clocks) Read(thread procfs.Dir, started time.Time) Times {
	schedule := thread.Schedule()
	now := time.Now()
	if schedule.CPU == 0 {
		return Times{CPU: ProcessorTime(thread)}
	}
	// Finding out the thread's processor takes two more files, and is needless if all clocks give one answer.
	if asleep, agreed := byAnyClock(c.survey(), schedule.LastRan, now, started); agreed {
		return Times{CPU: schedule.CPU, Asleep: asleep}
	}
	return Times{CPU: schedule.CPU, Asleep: c.byOwnClock(thread, schedule, now)}
}

// ProcessorTime returns the processor time of a thread's whole life, as finely as the kernel tells.
func ProcessorTime(thread procfs.Dir) time.Duration {
	if schedule := thread.Schedule(); schedule.CPU > 0 {
		return schedule.CPU
	}
	stat, _ := thread.Stat()
	return stat.CPU
}

// Monotonic reads CLOCK_MONOTONIC.
func Monotonic() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano())
}

// shortestSleep is given to a thread that has only just fallen asleep, since 0 means that the time is not known.
const shortestSleep = time.Millisecond

// byOwnClock returns 0 if the thread has run since schedule was read, as it may have done so on another processor.
func (c *Clocks) byOwnClock(thread procfs.Dir, schedule procfs.Schedule, now time.Time) time.Duration {
	stat, err := thread.Stat()
	if err != nil || stat.State == 'R' || thread.Schedule() != schedule {
		return 0
	}
	own := clock{processor: stat.Processor}
	fellAsleep := schedule.LastRan
	if fellAsleep == 0 {
		own.load = true
		fellAsleep = leftRunQueue(thread, stat.Processor)
	}
	if fellAsleep == 0 {
		return 0
	}
	epoch := c.epoch(own)
	if epoch.IsZero() {
		return 0
	}
	return max(now.Sub(epoch)-fellAsleep, shortestSleep)
}

// leftRunQueue returns a time on the load clock, or 0. Since Linux 6.12, a thread may stay in the run queue for a moment
// after it falls asleep. If the thread is moved to another processor in that moment, its stamp is 0 until it wakes.
// Its load is still stamped as it leaves the queue.
func leftRunQueue(thread procfs.Dir, processor int) time.Duration {
	updated := thread.LoadUpdated()
	lag, known := thread.LoadClockLag()
	if updated == 0 || !known {
		return 0
	}
	if stat, err := thread.Stat(); err != nil || stat.Processor != processor {
		return 0
	}
	return updated + lag
}

// survey returns the epochs of all processors, once enough threads have been read to repay a visit to each.
func (c *Clocks) survey() []time.Time {
	const threadsPerProcessor = 16
	read := int(c.threadsRead.Add(1))
	if read < threadsPerProcessor {
		return nil
	}
	c.counted.Do(func() { c.processors = procfs.Processors() })
	if read < threadsPerProcessor*c.processors {
		return nil
	}
	c.surveyed.Do(func() {
		var epochs []time.Time
		for processor := range c.processors {
			epoch := c.epoch(clock{processor: processor})
			if epoch.IsZero() {
				return
			}
			epochs = append(epochs, epoch)
		}
		c.allEpochs = epochs
	})
	return c.allEpochs
}

// byAnyClock returns the shortest sleep that a stamp can mean, and whether every clock that fits gives nearly the same.
// A clock does not fit if it puts the stamp in the future, or before the start of the process.
func byAnyClock(epochs []time.Time, lastRan time.Duration, now, started time.Time) (shortest time.Duration, agreed bool) {
	const (
		slack = 30 * time.Millisecond
		parts = 50 // a long sleep may be wrong by one of these
	)
	if lastRan == 0 {
		return 0, false
	}
	age := now.Sub(started)
	var longest time.Duration
	for _, epoch := range epochs {
		asleep := now.Sub(epoch) - lastRan
		if asleep <= -slack || asleep-slack >= age {
			continue
		}
		asleep = max(asleep, shortestSleep)
		if shortest == 0 || asleep < shortest {
			shortest = asleep
		}
		longest = max(longest, asleep)
	}
	return shortest, shortest > 0 && longest-shortest < max(slack, shortest/parts)
}
