package procfs

import (
	"bytes"
	"strconv"
	"time"
)

// A Schedule is the wanted part of a sched file. It is zero on a kernel that has no such file.
type Schedule struct {
	// LastRan is a time on the clock of the processor on which the thread last ran.
	LastRan time.Duration
	// CPU is the processor time of the thread's whole life.
	CPU time.Duration
}

// Schedule reads the start of the sched file.
func (d Dir) Schedule() Schedule {
	var buffer [512]byte // both fields come first
	text, _ := d.readLine("sched", buffer[:])
	return Schedule{
		LastRan: scheduleField(text, "\nse.exec_start", time.Millisecond),
		CPU:     scheduleField(text, "\nse.sum_exec_runtime", time.Millisecond),
	}
}

// LoadUpdated returns when the scheduler last updated a thread's average load, on its processor's load clock, or 0.
func (d Dir) LoadUpdated() time.Duration {
	text, _ := d.readInto("sched", nil, maxFileSize)
	return scheduleField(text, "\nse.avg.last_update_time", time.Nanosecond)
}

// LoadClockLag returns the most by which a thread's load clock can lag behind the caller's.
func (d Dir) LoadClockLag() (lag time.Duration, known bool) {
	return d.cpuGroup().behind(Self().cpuGroup())
}

func scheduleField(text []byte, key string, unit time.Duration) time.Duration {
	_, rest, _ := bytes.Cut(text, []byte(key))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	count, _ := strconv.ParseFloat(string(bytes.TrimLeft(line, " :")), 64)
	return time.Duration(count * float64(unit))
}
