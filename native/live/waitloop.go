package live

import (
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// nudge is a real-time signal that nothing else uses. Go's own handler ignores it.
const nudge = unix.Signal(47)

// A waitLoop keeps one OS thread in waitid, where it answers a tracee soonest,
// and breaks it out of that to run other ptrace jobs.
type waitLoop struct {
	tid  int
	turn sync.Mutex
	jobs chan func()
}

// prepare makes the nudge interrupt a system call, by taking SA_RESTART off its handler.
func (l *waitLoop) prepare() error {
	const restart, maskSize = 0x10000000, 8
	l.tid, l.jobs = unix.Gettid(), make(chan func(), 1)
	var action struct{ handler, flags, restorer, mask uint64 }
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(nudge), 0, uintptr(unsafe.Pointer(&action)), maskSize, 0, 0)
	if action.flags &^= restart; errno == 0 {
		_, _, errno = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(nudge), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return unix.PthreadSigmask(unix.SIG_UNBLOCK, &unix.Sigset_t{Val: [16]uint64{1 << (nudge - 1)}}, nil)
}

func (l *waitLoop) run(handle func(childEvent)) {
	debug.SetPanicOnFault(true)
	for {
		select {
		case job := <-l.jobs:
			job()
		default:
		}
		seen, err := waitFor(unix.P_ALL, 0, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT|unix.WNOTHREAD)
		if errors.Is(err, unix.ECHILD) {
			(<-l.jobs)()
		} else if err == nil {
			handle(seen)
		}
	}
}

func (l *waitLoop) do(job func() (clean bool)) {
	l.turn.Lock()
	defer l.turn.Unlock()
	finished := make(chan any, 1)
	l.jobs <- func() {
		defer func() { finished <- recover() }()
		job()
	}
	// A nudge that comes just before the wait begins is lost, so it is repeated.
	again := time.NewTicker(time.Millisecond)
	defer again.Stop()
	for {
		if len(l.jobs) > 0 {
			_ = unix.Tgkill(os.Getpid(), l.tid, nudge)
		}
		select {
		case problem := <-finished:
			if problem != nil {
				panic(problem)
			}
			return
		case <-again.C:
		}
	}
}
