package procfs

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Status is the wanted part of a status file.
type Status struct {
	Name string
	// State is 0 if the file could not be read.
	State                   byte
	Process, Parent, Tracer int
	Threads                 int
	// Resident is its memory, in bytes.
	Resident uint64
	// IDs has the thread's id in each pid namespace, from ours down to its own.
	IDs        []int
	UIDs, GIDs [4]int // real, effective, saved, file system
	Groups     []int
	// Permitted and Effective are sets of capabilities.
	Permitted, Effective uint64
	Seccomp              bool
	// Filters counts its seccomp filters. It is 0 before Linux 5.9.
	Filters int
	// Switches counts each time that it has left a processor, and Sleeps those when it had no more to do.
	Switches, Sleeps int

	Caught, Ignored, Blocked Signals
	// Pending has the thread's signals and the process's, and Shared only the process's.
	Pending, Shared Signals
	// HasSignals is false under gVisor, which does not tell.
	HasSignals bool
}

// Signals is a set of signals.
type Signals uint64

// SignalSet returns the set of its arguments.
func SignalSet(signals ...unix.Signal) (set Signals) {
	for _, signal := range signals {
		set |= 1 << (signal - 1)
	}
	return set
}

// Has reports whether a signal is in the set.
func (s Signals) Has(signal unix.Signal) bool { return s&SignalSet(signal) != 0 }

// Discarded is the signals that the kernel drops as they are sent, unless the thread is traced.
func (s Status) Discarded() Signals {
	return s.Ignored | SignalSet(unix.SIGCHLD, unix.SIGURG, unix.SIGWINCH, unix.SIGCONT)&^s.Caught
}

// Status reads the status file.
func (d Dir) Status() (Status, error) {
	text, err := d.read("status")
	return parseStatus(text), err
}

// StatusOf returns the status of a process or thread, or the zero value if it cannot be read.
func StatusOf(id int) Status {
	status, _ := Process(id).Status()
	return status
}

func parseStatus(text string) Status {
	var s Status
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		number := func() int { n, _ := strconv.Atoi(value); return n }
		bits := func() uint64 { n, _ := strconv.ParseUint(value, 16, 64); return n }
		switch key {
		case "Name":
			s.Name = value
		case "State":
			s.State = (value + "?")[0]
		case "Threads":
			s.Threads = number()
		case "VmRSS":
			kilobytes, _ := strconv.ParseUint(strings.TrimSuffix(value, " kB"), 10, 64)
			s.Resident = kilobytes << 10
		case "Tgid":
			s.Process = number()
		case "PPid":
			s.Parent = number()
		case "TracerPid":
			s.Tracer = number()
		case "NSpid":
			s.IDs = integers(value)
		case "Uid":
			copy(s.UIDs[:], integers(value))
		case "Gid":
			copy(s.GIDs[:], integers(value))
		case "Groups":
			s.Groups = integers(value)
		case "CapPrm":
			s.Permitted = bits()
		case "CapEff":
			s.Effective = bits()
		case "SigCgt":
			s.Caught = Signals(bits())
			s.HasSignals = true
		case "SigIgn":
			s.Ignored = Signals(bits())
		case "SigBlk":
			s.Blocked = Signals(bits())
		case "SigPnd":
			s.Pending |= Signals(bits())
		case "ShdPnd":
			s.Shared = Signals(bits())
			s.Pending |= s.Shared
		case "Seccomp":
			s.Seccomp = number() != 0
		case "Seccomp_filters":
			s.Filters = number()
		case "voluntary_ctxt_switches":
			s.Sleeps = number()
			s.Switches += s.Sleeps
		case "nonvoluntary_ctxt_switches":
			s.Switches += number()
		}
	}
	return s
}

// Owner returns the user to whom the directory's files belong. That is root if the process is not dumpable.
func (d Dir) Owner() (uid int, err error) {
	var stat unix.Stat_t
	err = unix.Fstatat(d.at, d.prefix+"status", &stat, 0)
	return int(stat.Uid), err
}
