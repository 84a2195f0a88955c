package resume

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/ptrace"
)

// A callKind says what a stop does to a system call that is asleep. See signal(7).
type callKind uint8

const (
	// unknownCall is treated as one that a stop would harm.
	unknownCall callKind = iota
	// resumable calls are taken up again by the kernel, with their deadline intact.
	resumable
	// waiting calls fail with EINTR, and forget how long they have waited.
	waiting
	// transferring calls return a short count, or fail like waiting calls if nothing has been moved yet.
	transferring
)

func kindOfCall(name string) callKind {
	switch name {
	case "futex", "futex_waitv", "nanosleep", "clock_nanosleep", "restart_syscall", "pause", "rt_sigsuspend",
		"wait4", "waitid", "poll", "ppoll", "select", "pselect6", "flock", "fcntl",
		"msgrcv", "msgsnd", "mq_timedreceive", "mq_timedsend":
		return resumable
	case "epoll_wait", "epoll_pwait", "epoll_pwait2", "rt_sigtimedwait", "semop", "semtimedop", "io_getevents",
		"io_uring_enter", "accept", "accept4", "connect", "open", "openat",
		"read", "readv", "preadv2", "recvfrom", "recvmsg", "recvmmsg":
		return waiting
	case "write", "writev", "pwritev2", "sendto", "sendmsg", "sendmmsg", "sendfile", "splice", "copy_file_range",
		"getrandom":
		return transferring
	}
	return unknownCall
}

// kindOf also weighs the arguments.
func kindOf(call *native.Syscall) callKind {
	if call.Name == "recvfrom" && call.Args[3]&unix.MSG_WAITALL != 0 ||
		call.Name == "recvmsg" && call.Args[2]&unix.MSG_WAITALL != 0 {
		return transferring
	}
	return kindOfCall(call.Name)
}

// InTransfer is true of a thread that is asleep in a call which a stop would make return a short count.
func InTransfer(t native.Thread) bool { return t.Syscall != nil && kindOf(t.Syscall) == transferring }

// MayBeInTrampoline is true of a thread that is asleep in a call which could have been continued.
func MayBeInTrampoline(t native.Thread) bool {
	return t.Syscall != nil && kindOfCall(t.Syscall.Name) >= waiting
}

// StopsUnseen reports whether a thread that is not running can be stopped without its program noticing.
func StopsUnseen(t native.Thread) bool {
	_, located := ptrace.Arch.SP(&t.Regs)
	switch {
	case t.Syscall == nil && located:
		return true // in a page fault
	case t.Syscall == nil:
		// The channel does not tell which of the calls that share it this is, so the worst is assumed.
		worst := &native.Syscall{Name: "poll"}
		return isResumableChannel(procfs.Thread(t.TID).WaitChannel()) && !RestartMayKill(t.TID, worst)
	case t.Syscall.Name == "read":
		return readsPipe(t)
	}
	return kindOf(t.Syscall) == resumable && !RestartMayKill(t.TID, t.Syscall)
}

// readsPipe tells a harmless read from that of a socket or a terminal, which may have a time-out or wait for more bytes.
func readsPipe(t native.Thread) bool {
	return describeFile(t.TID, t.Syscall.Args[0]).kind == unix.S_IFIFO
}

// CanGoOn is true of a thread that a tree may interrupt: it runs, or its call is resumed by the kernel or by this package.
func CanGoOn(t native.Thread) bool {
	if t.Syscall == nil {
		return t.State == native.Running
	}
	isBatch := t.Syscall.Name == "recvmmsg" || t.Syscall.Name == "io_getevents"
	return !isBatch && kindOfCall(t.Syscall.Name) != unknownCall
}

// NeedsHelp is true of such a thread if the kernel may not resume its call unseen.
func NeedsHelp(t native.Thread) bool {
	return CanGoOn(t) && (t.Syscall == nil || !StopsUnseen(t))
}

// RestartMayKill reports whether the kernel would take up a call through restart_syscall, in a thread whose seccomp
// filter may not allow that. A program that lists the calls which it makes does not think of this one.
func RestartMayKill(tid int, call *native.Syscall) bool {
	if !needsRestartCall(call) {
		return false
	}
	target := procfs.StatusOf(tid)
	if !target.Seccomp {
		return false
	}
	// Filters that pystackx has too are a container's, and those allow it.
	ours := procfs.StatusOf(os.Getpid())
	return target.Filters == 0 || target.Filters > ours.Filters
}

func needsRestartCall(call *native.Syscall) bool {
	switch call.Name {
	case "poll", "nanosleep":
		return true
	case "clock_nanosleep":
		return call.Args[1]&unix.TIMER_ABSTIME == 0
	case "futex":
		return call.Args[3] != 0 // it has a time-out
	}
	return false
}

// isResumableChannel is for a user who may not read a thread's system call, but may read the name of
// the kernel function in which it sleeps.
func isResumableChannel(channel string) bool {
	// A call's own function has many aliases, such as __do_sys_pause and __ia32_sys_pause, and any may be shown.
	if _, name, isCall := strings.Cut(channel, "_sys_"); isCall && strings.HasPrefix(channel, "__") {
		return kindOfCall(name) == resumable
	}
	switch channel {
	case "futex_wait_queue_me", "futex_wait_queue", "futex_do_wait", "__futex_wait", "futex_wait", "futex_lock_pi",
		"hrtimer_nanosleep", "do_nanosleep", "poll_schedule_timeout", "do_select", "do_sys_poll", "do_poll",
		"core_sys_select", "do_wait", "pipe_read", "anon_pipe_read", "sigsuspend",
		"locks_lock_inode_wait", "fcntl_setlk":
		return true
	}
	return false
}
