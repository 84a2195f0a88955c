package live

import (
	"bytes"
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

// Observe calls read while the thread is still, and stops it only if it must.
func (p *Process) Observe(tid int, effort native.Effort, read func(native.Thread)) error {
	if thread, held := p.held[tid]; held {
		read(thread)
		return nil
	}
	runs := p.watchRuns(tid)
	defer runs.close()
	thread, err := p.peek(tid)
	if err != nil {
		return err
	}
	if wantsStop(thread, effort) {
		err := p.stopAndRead(thread, effort, read)
		if err == nil || errors.Is(err, native.ErrGone) {
			return err
		}
		runs.mark()
		var peekErr error
		if thread, peekErr = p.peek(tid); peekErr != nil {
			return peekErr
		}
		if !errors.Is(err, native.ErrMoved) {
			thread.Unstoppable = err
		}
	}
	read(thread)
	if thread.State == native.Running || runs.changed() {
		return native.ErrMoved
	}
	return nil
}

func wantsStop(t native.Thread, effort native.Effort) bool {
	switch t.State {
	case native.Running:
		return true
	case native.Stopped:
		return effort != native.Gently
	case native.Uninterruptible:
		return effort == native.Firmly
	case native.Sleeping:
		return effort == native.Firmly || effort == native.ForRegisters && t.Syscall != nil && resumesUnseen(t.Syscall.Name)
	}
	return false
}

// resumesUnseen reports whether the kernel resumes a call after a stop, with its
// deadline intact. Others may fail with EINTR or return a short count (signal(7)).
func resumesUnseen(syscall string) bool {
	switch syscall {
	case "futex", "nanosleep", "clock_nanosleep", "restart_syscall", "pause", "rt_sigsuspend",
		"wait4", "waitid", "poll", "ppoll", "select", "pselect6", "flock":
		return true
	}
	return false
}

// peek learns what it can of a thread without stopping it.
func (p *Process) peek(tid int) (native.Thread, error) {
	var buffer [256]byte
	line, err := p.tasks.readLine(threadFile(tid, "syscall"), buffer[:])
	if errors.Is(err, unix.ENOENT) && p.exists(tid) || errors.Is(err, unix.EACCES) && p.exists(tid) {
		return native.Thread{TID: tid, State: native.Running}, nil // this kernel or user has only ptrace
	}
	if err != nil {
		return native.Thread{}, native.ErrGone
	}
	thread := parseSyscall(line)
	thread.TID = tid
	// Most threads of most processes wait in futex, so spare those a second file.
	if thread.State == native.Running || thread.Syscall != nil && thread.Syscall.Name == "futex" && p.status.state != 'T' && p.status.tracer == 0 {
		return thread, nil
	}
	stat, err := p.tasks.stat(tid)
	switch {
	case err != nil, (stat.state == 'Z' || stat.state == 'X') && tid != p.info.PID:
		return native.Thread{}, native.ErrGone
	case stat.state == 'Z':
		return native.Thread{TID: tid, State: native.Exited}, nil
	case stat.state == 'D':
		thread.State = native.Uninterruptible
	case stat.state == 'T' || stat.state == 't':
		thread.State = native.Stopped
	}
	return thread, nil
}

func (p *Process) exists(tid int) bool {
	stat, err := p.tasks.stat(tid)
	return err == nil && (stat.stackStart != 0 || tid == p.info.PID)
}

// parseSyscall reads "running", "-1 SP PC", or "NUMBER ARG×6 SP PC".
func parseSyscall(line []byte) native.Thread {
	var values [9]uint64
	count := 0
	for field := range bytes.FieldsSeq(line) {
		if count < len(values) {
			values[count], _ = strconv.ParseUint(string(field), 0, 64)
		}
		count++
	}
	var thread native.Thread
	switch count {
	case 3:
		if values[1] != 0 {
			thread = hostArch.ThreadInSyscall(-1, [6]uint64{}, native.Addr(values[1]), native.Addr(values[2]))
		}
	case len(values):
		if values[7] != 0 { // the kernel's io_uring workers have no user stack
			thread = hostArch.ThreadInSyscall(int(int32(values[0])), [6]uint64(values[1:7]), native.Addr(values[7]), native.Addr(values[8]))
		}
	default:
		return native.Thread{State: native.Running}
	}
	thread.State = native.Sleeping
	return thread
}

// A runCounter tells whether a thread has been given a processor since a mark.
// Comparing the syscall file would miss one that woke and went back to the same call.
type runCounter struct {
	tasks directory
	tid   int
	fd    int // of schedstat, or -1 on a kernel without it
	runs  int
}

func (p *Process) watchRuns(tid int) runCounter {
	c := runCounter{tasks: p.tasks, tid: tid}
	c.fd, _ = p.tasks.open(threadFile(tid, "schedstat"))
	c.mark()
	return c
}

func (c *runCounter) mark()         { c.runs = c.count() }
func (c *runCounter) changed() bool { return c.count() != c.runs }

func (c *runCounter) count() int {
	var buffer [80]byte
	if n, _ := unix.Pread(c.fd, buffer[:], 0); n > 0 {
		line := bytes.TrimSpace(buffer[:n])
		if runs, _ := strconv.Atoi(string(line[bytes.LastIndexByte(line, ' ')+1:])); runs > 0 {
			return runs
		}
	}
	// Switches are counted on leaving a processor, so a thread that is on one now has to be told apart.
	s, err := c.tasks.status(c.tid)
	if err != nil || s.state == 'R' {
		return -c.runs - 1
	}
	return s.switches
}

func (c *runCounter) close() {
	if c.fd >= 0 {
		_ = unix.Close(c.fd)
	}
}
