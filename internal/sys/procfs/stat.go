package procfs

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const tick = 10 * time.Millisecond // USER_HZ is 100 on every supported architecture

// Stat is the wanted part of a stat file.
type Stat struct {
	Name          string
	State         byte
	Parent, Group int
	KernelThread  bool
	// Forked is set until exec, and for every thread but the first.
	Forked bool
	// StackStart is the address of argc. gVisor gives 0.
	StackStart uint64
	// HasMemory is false for an exiting thread that has released its address space.
	HasMemory bool
	// Processor is the one that it last ran on.
	Processor int
	// Failed is set for a zombie that was killed, or whose exit status is not 0.
	Failed bool
	// Exiting is set from the moment at which it begins to end.
	Exiting bool
	// CPU is all its processor time, and System the part that was spent in the kernel.
	CPU, System time.Duration
	startTicks  uint64
}

// Stat reads the stat file.
func (d Dir) Stat() (Stat, error) {
	var buffer [1024]byte // what it has no room for is not wanted
	line, err := d.readLine("stat", buffer[:])
	if err != nil {
		return Stat{}, err
	}
	return parseStat(string(line))
}

func parseStat(text string) (Stat, error) {
	// The name may itself hold spaces and parentheses.
	from := strings.IndexByte(text, '(')
	to := strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[to+1:])
	if from < 0 || to < from || len(fields) < 37 {
		return Stat{}, errors.New("unrecognised stat file")
	}
	// Fields are numbered as in proc_pid_stat(5).
	field := func(number int) uint64 {
		value, _ := strconv.ParseUint(fields[number-3], 10, 64)
		return value
	}
	const kernelThreadFlag, forkedFlag, exitingFlag = 0x00200000, 0x40, 0x4
	return Stat{
		Name: text[from+1 : to], State: fields[0][0], Parent: int(field(4)), Group: int(field(5)),
		Forked: field(9)&forkedFlag != 0, KernelThread: field(9)&kernelThreadFlag != 0,
		Failed: len(fields) > 49 && field(52) != 0, CPU: time.Duration(field(14)+field(15)) * tick,
		System: time.Duration(field(15)) * tick, Exiting: field(9)&exitingFlag != 0,
		startTicks: field(22), HasMemory: field(23) != 0, StackStart: field(28), Processor: int(field(39)),
	}, nil
}

// StartedBefore compares two starts, to within 10 ms.
func (s *Stat) StartedBefore(other *Stat) bool { return s.startTicks < other.startTicks }

// Started returns when the thread began, to within 10 ms. It is zero if the clock cannot be read.
func (s *Stat) Started() time.Time {
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(s.startTicks)*tick - time.Duration(uptime.Nano()))
}
