// Package live is a [native.Target] for a running process. It holds the only ptrace code.
//
// A sleeping thread is read through /proc with no stop. A running one is
// stopped alone, by PTRACE_SEIZE and PTRACE_INTERRUPT, so that the kernel lets
// it go if the inspector dies. A system call that a stop cuts short is continued.
package live

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// A Process is a running process. Opening one does not disturb it.
type Process struct {
	info   native.Process
	status status
	tasks  directory // /proc/PID/task
	// via is a live thread. The process is reached through it, as the main thread may have exited.
	via atomic.Int64

	// memoryFile is set only if process_vm_readv, which is faster, cannot be used.
	memoryFile *os.File

	rootOnce sync.Once
	root     directory
	rootPath string

	// tracer runs ptrace jobs: on a thread of this process's own, or on that of the tree it is in.
	tracer interface{ do(func() (clean bool)) }
	own    tracer
	// attached is set if a tree is already tracing every thread, and will resume any that is stopped.
	attached bool
	// sampling is set if each reading is one of many, and must not wait for a better moment.
	sampling bool
	held     heldThreads
	// transferring has the threads that were last seen in a call such as write.
	transferring sync.Map
	warnings     warningLog

	focus       int // the only thread, if not 0
	focusStacks []native.Addr
}

var _ native.Target = (*Process)(nil)

// Open checks that a process can be inspected. Its errors say why not, and what to do.
func Open(pid int) (*Process, error) {
	if self, err := os.Readlink("/proc/self"); err != nil || self != strconv.Itoa(os.Getpid()) {
		return nil, errors.New("/proc is missing or belongs to another pid namespace, so its ids would name the wrong processes; mount it afresh (unshare --mount-proc)")
	}
	tasks, err := openDirectory("/proc/" + strconv.Itoa(pid) + "/task")
	if err != nil {
		return nil, explainMissing(pid, err)
	}
	p := &Process{tasks: tasks, info: native.Process{PID: pid, Arch: hostArch}}
	p.tracer = &p.own
	if err := p.describe(); err != nil {
		tasks.close()
		return nil, err
	}
	return p, nil
}

// Close releases the process and all that was opened for it.
func (p *Process) Close() {
	p.own.retire()
	p.tasks.close()
	p.root.close()
	_ = p.memoryFile.Close()
}

func (p *Process) describe() (err error) {
	pid := p.info.PID
	if p.status, err = p.tasks.status(pid); err != nil {
		return explainMissing(pid, err)
	}
	if owner := p.status.process; owner != pid {
		return fmt.Errorf("%d is a thread of process %d, not a process; run: pystackx --thread %d %d", pid, owner, pid, owner)
	}
	p.via.Store(int64(pid))
	if p.status.state == 'Z' && !p.switchThread() {
		return fmt.Errorf("process %d is a zombie: it has exited, its stacks are gone, and its parent (%d) has not yet waited for it", pid, p.status.parent)
	}
	stat, err := p.tasks.stat(p.thread())
	if err != nil {
		return explainMissing(pid, err)
	}
	if stat.kernelThread {
		return fmt.Errorf("%d is a kernel thread (%s) and has no user-space stack; /proc/%d/stack has its kernel stack", pid, stat.name, pid)
	}
	// The kernel checks permission before the address, so a fault means yes.
	err = p.readOnce(0, make([]byte, 1))
	if isRefusal(err) {
		// A seccomp filter may refuse the system call, and leave the file.
		if fd, openErr := p.tasks.open(p.path("mem")); openErr == nil {
			p.memoryFile, err = os.NewFile(uintptr(fd), "mem"), nil
		}
	}
	if errors.Is(err, unix.ESRCH) && !p.switchThread() {
		return p.exited()
	} else if err != nil && !errors.Is(err, unix.EFAULT) && !errors.Is(err, unix.ESRCH) {
		return p.explainRefusal(err)
	}
	executable, _ := p.tasks.readlink(p.path("exe"))
	p.info.Executable = strings.TrimSuffix(executable, deletedSuffix)
	p.info.Command = p.tasks.commandLine(p.path("cmdline"))
	// Every thread but the first has the flag for a fork.
	p.info.StackStart, p.info.Parent, p.info.Forked = stat.stackStart, stat.parent, stat.forked && p.thread() == pid
	if p.info.StackStart == 0 {
		p.info.StackStart = p.findStackStart()
	}
	const rounding = 50 * time.Millisecond
	p.info.SourcesAsOf = startTime(stat.startTicks).Add(rounding)
	return p.checkWordSize()
}

func (p *Process) checkWordSize() error {
	exe, err := p.tasks.openRegular(p.path("exe"))
	if err != nil {
		return nil // its modules will be read from memory
	}
	defer func() { _ = exe.Close() }()
	header := make([]byte, 64)
	n, _ := exe.Read(header)
	if _, err := elfmap.Parse(header[:n]); errors.Is(err, elfmap.Err32Bit) {
		return fmt.Errorf("process %d is a 32-bit program (%s), and pystackx reads only 64-bit ones; try gdb -p %d", p.info.PID, p.info.Executable, p.info.PID)
	}
	return nil
}

func startTime(ticks uint64) time.Time {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on every supported architecture
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano()))
}

func (p *Process) exited() error {
	return fmt.Errorf("process %d exited while it was being read", p.info.PID)
}

func (p *Process) thread() int { return int(p.via.Load()) }

// path names a file in the directory of a live thread.
func (p *Process) path(name string) string { return threadFile(p.thread(), name) }

// switchThread finds another thread to reach the process through.
func (p *Process) switchThread() bool {
	tids, _ := p.Threads()
	for _, tid := range tids {
		if stat, err := p.tasks.stat(tid); err == nil && tid != p.thread() && stat.hasMemory {
			p.via.Store(int64(tid))
			return true
		}
	}
	return false
}

// Process describes the process as it was when opened.
func (p *Process) Process() native.Process { return p.info }

// Threads returns the ids of the threads that exist now, the main thread's first.
func (p *Process) Threads() ([]int, error) {
	if p.focus != 0 {
		return []int{p.focus}, nil
	}
	tids, err := p.tasks.numbers()
	if err != nil && !isGone(err) {
		return nil, fmt.Errorf("cannot list the threads of process %d: %w", p.info.PID, err)
	}
	if len(tids) == 0 {
		return nil, p.exited()
	}
	if i := slices.Index(tids, p.info.PID); i > 0 {
		tids[0], tids[i] = tids[i], tids[0]
	}
	return tids, nil
}

// Identify returns a thread's id in its own pid namespace.
func (p *Process) Identify(tid int) int {
	if !p.status.nested {
		return tid
	}
	s, _ := p.tasks.status(tid)
	return s.innermostID
}

// ThreadName returns the name that the thread has given the kernel.
func (p *Process) ThreadName(tid int) string {
	name, _ := p.tasks.read(threadFile(tid, "comm"), nil)
	return string(bytes.TrimSuffix(name, []byte("\n")))
}
