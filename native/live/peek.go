package live

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/ptrace"
	"github.com/pystackx/pystackx/native/internal/resume"
	"github.com/pystackx/pystackx/native/internal/trampoline"
)

// peek learns what it can of a thread without stopping it.
func (p *Process) peek(tid int) (native.Thread, error) {
	call, err := p.tasks.Thread(tid).Call()
	hidden := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM)
	if err != nil && !hidden {
		return native.Thread{}, threadError(err)
	}
	thread := native.Thread{State: native.Sleeping}
	if !hidden {
		thread = ptrace.ThreadIn(call)
	}
	if resume.MayBeInTrampoline(thread) {
		thread = trampoline.Outside(ptrace.Arch, p, thread)
	}
	thread.TID = tid
	// Most threads of most processes wait in futex, so spare those a second file.
	inFutex := thread.Syscall != nil && thread.Syscall.Name == "futex"
	if thread.State == native.Running || inFutex && p.status.State != 'T' && p.status.Tracer == 0 {
		return thread, nil
	}
	stat, err := p.tasks.Thread(tid).Stat()
	switch {
	case err != nil:
		return native.Thread{}, threadError(err)
	case tid != p.info.PID && (stat.State == 'Z' || stat.State == 'X' || hidden && !stat.HasMemory):
		return native.Thread{}, native.ErrGone
	case stat.State == 'Z':
		return native.Thread{TID: tid, State: native.Exited}, nil
	case stat.State == 'D':
		thread.State = native.Uninterruptible
	case stat.State == 'T' || stat.State == 't':
		thread.State = native.Stopped
	case stat.State == 'R' && hidden:
		thread.State = native.Running
	}
	return thread, nil
}

func threadError(err error) error {
	if procfs.IsGone(err) {
		return native.ErrGone
	}
	return fmt.Errorf("cannot read /proc: %w", err)
}

func (p *Process) exists(tid int) bool {
	stat, err := p.tasks.Thread(tid).Stat()
	return !procfs.IsGone(err) && (err != nil || stat.HasMemory || tid == p.info.PID)
}
