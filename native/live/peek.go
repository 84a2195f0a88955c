package live

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

// peek learns what it can of a thread without stopping it.
func (p *Process) peek(tid int) (native.Thread, error) {
	var buffer [256]byte
	line, err := p.tasks.readLine(threadFile(tid, "syscall"), buffer[:])
	// gVisor has no such file. On Linux it is its owner's alone, even with CAP_SYS_PTRACE.
	hidden := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM)
	if err != nil && !hidden {
		return native.Thread{}, threadError(err)
	}
	thread := native.Thread{State: native.Sleeping}
	if !hidden {
		thread = withoutTrampoline(p, parseSyscall(line))
	}
	thread.TID = tid
	// Most threads of most processes wait in futex, so spare those a second file.
	inFutex := thread.Syscall != nil && thread.Syscall.Name == "futex"
	if thread.State == native.Running || inFutex && p.status.state != 'T' && p.status.tracer == 0 {
		return thread, nil
	}
	stat, err := p.tasks.stat(tid)
	switch {
	case err != nil:
		return native.Thread{}, threadError(err)
	case tid != p.info.PID && (stat.state == 'Z' || stat.state == 'X' || hidden && !stat.hasMemory):
		return native.Thread{}, native.ErrGone
	case stat.state == 'Z':
		return native.Thread{TID: tid, State: native.Exited}, nil
	case stat.state == 'D':
		thread.State = native.Uninterruptible
	case stat.state == 'T' || stat.state == 't':
		thread.State = native.Stopped
	case stat.state == 'R' && hidden:
		thread.State = native.Running
	}
	return thread, nil
}

// isGone tells the errors of a file in /proc that mean an exit from those, such as EMFILE, that are our own trouble.
func isGone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) }

func threadError(err error) error {
	if isGone(err) {
		return native.ErrGone
	}
	return fmt.Errorf("cannot read /proc: %w", err)
}

func (p *Process) exists(tid int) bool {
	stat, err := p.tasks.stat(tid)
	return !isGone(err) && (err != nil || stat.hasMemory || tid == p.info.PID)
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
