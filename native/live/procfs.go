package live

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

const (
	maxProcFile    = 256 << 20
	maxCommandLine = 128 << 10
	deletedSuffix  = " (deleted)"
)

// A directory is an open descriptor plus one, so that the zero value is closed.
// Raw descriptors halve the cost of os.File for the many small reads of /proc.
type directory int

const workingDirectory = directory(unix.AT_FDCWD + 1)

func openDirectory(path string) (directory, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return directory(fd + 1), err
}

func (d directory) fd() int { return int(d) - 1 }

func (d directory) close() {
	if d > 0 {
		_ = unix.Close(d.fd())
	}
}

func (d directory) open(name string) (int, error) {
	return unix.Openat(d.fd(), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

func threadFile(tid int, name string) string { return strconv.Itoa(tid) + "/" + name }

// read appends a whole file to buffer.
func (d directory) read(name string, buffer []byte) ([]byte, error) {
	fd, err := d.open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	for len(buffer) < maxProcFile {
		if len(buffer) == cap(buffer) {
			buffer = slices.Grow(buffer, max(2048, len(buffer)))
		}
		n, err := unix.Read(fd, buffer[len(buffer):cap(buffer)])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return buffer, err
		}
		buffer = buffer[:len(buffer)+n]
	}
	return nil, unix.EFBIG
}

// readLine is for a file that is known to fit in buffer, and so needs only one read.
func (d directory) readLine(name string, buffer []byte) ([]byte, error) {
	fd, err := d.open(name)
	if err != nil {
		return nil, err
	}
	n, err := unix.Read(fd, buffer)
	_ = unix.Close(fd)
	return buffer[:max(n, 0)], err
}

func (d directory) readlink(name string) (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(d.fd(), name, buffer)
	return string(buffer[:max(n, 0)]), err
}

// numbers returns the entries with numeric names, in order.
func (d directory) numbers() ([]int, error) {
	fd, err := d.open(".")
	if err != nil {
		return nil, err
	}
	listing := os.NewFile(uintptr(fd), "/proc")
	defer func() { _ = listing.Close() }()
	names, err := listing.Readdirnames(-1)
	numbers := make([]int, 0, len(names))
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}

func (d directory) commandLine(name string) []string {
	data, _ := d.read(name, nil)
	// A program that renames itself pads with NULs.
	if data = bytes.TrimRight(data[:min(len(data), maxCommandLine)], "\x00"); len(data) == 0 {
		return nil
	}
	return strings.Split(string(data), "\x00")
}

// stat is the wanted part of a thread's stat file.
type stat struct {
	name         string
	state        byte
	parent       int
	kernelThread bool
	forked       bool
	startTicks   uint64
	stackStart   native.Addr
	// hasMemory is false for a thread that has let go of the address space on its way out.
	hasMemory bool
	processor int // that it last ran on
}

func (d directory) stat(tid int) (stat, error) {
	data, err := d.read(threadFile(tid, "stat"), nil)
	if err != nil {
		return stat{}, err
	}
	return parseStat(string(data))
}

func parseStat(text string) (stat, error) {
	// The name may itself hold spaces and parentheses.
	from, to := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[to+1:])
	if from < 0 || to < from || len(fields) < 37 {
		return stat{}, errors.New("unrecognised stat file")
	}
	// Fields are numbered as in proc_pid_stat(5).
	field := func(number int) uint64 {
		value, _ := strconv.ParseUint(fields[number-3], 10, 64)
		return value
	}
	const kernelThreadFlag, forkedFlag = 0x00200000, 0x40
	return stat{
		name: text[from+1 : to], state: fields[0][0], parent: int(field(4)), forked: field(9)&forkedFlag != 0,
		kernelThread: field(9)&kernelThreadFlag != 0, startTicks: field(22), stackStart: native.Addr(field(28)), processor: int(field(39)),
		hasMemory: field(23) != 0,
	}, nil
}

// status is the wanted part of a thread's status file.
type status struct {
	name                    string
	state                   byte
	process, parent, tracer int
	nested                  bool // in a pid namespace below ours
	innermostID             int
	uids, gids              [4]int // real, effective, saved, file system
	groups                  []int
	permitted, effective    uint64 // capabilities
	filtered                bool   // by seccomp
	threads                 int
	// switches counts each time that it has left a processor, and sleeps those when it had no more to do.
	switches, sleeps int
	// These are sets of signals. pending has the thread's and the process's, and shared only the process's.
	caught, ignored, blocked, pending, shared uint64
	hasSignals                                bool // gVisor does not tell
}

func (d directory) status(tid int) (status, error) {
	data, err := d.read(threadFile(tid, "status"), nil)
	return parseStatus(string(data)), err
}

func parseStatus(text string) status {
	var s status
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		number := func() int { n, _ := strconv.Atoi(value); return n }
		set := func() uint64 { bits, _ := strconv.ParseUint(value, 16, 64); return bits }
		switch key {
		case "Name":
			s.name = value
		case "State":
			s.state = (value + "?")[0]
		case "Threads":
			s.threads = number()
		case "Tgid":
			s.process = number()
		case "PPid":
			s.parent = number()
		case "TracerPid":
			s.tracer = number()
		case "NSpid":
			if ids := integers(value); len(ids) > 0 {
				s.nested, s.innermostID = len(ids) > 1, ids[len(ids)-1]
			}
		case "Uid":
			copy(s.uids[:], integers(value))
		case "Gid":
			copy(s.gids[:], integers(value))
		case "Groups":
			s.groups = integers(value)
		case "CapPrm":
			s.permitted = set()
		case "CapEff":
			s.effective = set()
		case "SigCgt":
			s.caught, s.hasSignals = set(), true
		case "SigIgn":
			s.ignored = set()
		case "SigBlk":
			s.blocked = set()
		case "SigPnd":
			s.pending |= set()
		case "ShdPnd":
			s.shared = set()
			s.pending |= s.shared
		case "Seccomp":
			s.filtered = number() != 0
		case "voluntary_ctxt_switches":
			s.sleeps = number()
			s.switches += s.sleeps
		case "nonvoluntary_ctxt_switches":
			s.switches += number()
		}
	}
	return s
}

func signalBit(signal unix.Signal) uint64 { return 1 << (signal - 1) }

// discarded is the signals that the kernel drops as they are sent, unless the thread is traced.
func (s status) discarded() uint64 {
	byDefault := signalBit(unix.SIGCHLD) | signalBit(unix.SIGURG) | signalBit(unix.SIGWINCH) | signalBit(unix.SIGCONT)
	return s.ignored | byDefault&^s.caught
}

func integers(text string) []int {
	var values []int
	for field := range strings.FieldsSeq(text) {
		n, _ := strconv.Atoi(field)
		values = append(values, n)
	}
	return values
}

func statusOf(process string) status {
	s, _ := readStatus(process)
	return s
}

func readStatus(process string) (status, error) {
	data, err := workingDirectory.read("/proc/"+process+"/status", nil)
	return parseStatus(string(data)), err
}
