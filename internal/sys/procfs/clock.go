package procfs

import (
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Clock is one by which the scheduler stamps threads. Each processor has its own, and they drift apart by minutes.
type Clock struct {
	Processor int
	// Load chooses the clock by which load is averaged. It can run slow, so it serves only where the other's stamp is lost.
	Load bool
}

// Schedule returns when a thread last ran, by its processor's clock, and for how long it has run in all.
// Both are 0 on a kernel that does not tell.
func (d Dir) Schedule() (last, total time.Duration) {
	var buffer [512]byte // both come first
	start, _ := d.readLine("sched", buffer[:])
	text := string(start)
	return scheduleField(text, "se.exec_start", time.Millisecond), scheduleField(text, "se.sum_exec_runtime", time.Millisecond)
}

// AsleepSince takes what [Dir.Schedule] has said of a thread, and returns when it fell asleep, and by which clock.
// The time is 0 if it is not known, or if the thread has run since, as it may have done so on another processor.
func (d Dir) AsleepSince(last, total time.Duration) (Clock, time.Duration) {
	if total == 0 {
		return Clock{}, 0
	}
	stat, err := d.Stat()
	if lastNow, totalNow := d.Schedule(); err != nil || stat.State == 'R' || lastNow != last || totalNow != total {
		return Clock{}, 0
	}
	if last != 0 {
		return Clock{Processor: stat.Processor}, last
	}
	// Since Linux 6.12, a thread may stay in the run queue for a moment after it falls asleep. If it is moved to another
	// processor in that moment, its stamp is 0 until it wakes. That of its load is made as it leaves the queue.
	last = d.loadStamp()
	lag, known := d.cpuGroup().behind(Self().cpuGroup())
	if again, err := d.Stat(); err != nil || again.Processor != stat.Processor || last == 0 || !known {
		return Clock{}, 0
	}
	return Clock{Processor: stat.Processor, Load: true}, last + lag
}

// Now returns the time, or 0. The calling OS thread must be bound to the clock's processor.
func (c Clock) Now() time.Duration {
	own := Thread(unix.Gettid())
	if c.Load {
		return own.loadStamp() // at most a tick old
	}
	// Asking for our own processor time brings our stamp up to date.
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &unix.Timespec{})
	now, _ := own.Schedule()
	return now
}

func (d Dir) loadStamp() time.Duration {
	text, _ := d.read("sched")
	return scheduleField(text, "se.avg.last_update_time", time.Nanosecond)
}

func scheduleField(text, key string, unit time.Duration) time.Duration {
	_, rest, _ := strings.Cut(text, "\n"+key)
	line, _, _ := strings.Cut(rest, "\n")
	count, _ := strconv.ParseFloat(strings.TrimLeft(line, " :"), 64)
	return time.Duration(count * float64(unit))
}
