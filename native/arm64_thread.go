package native

import (
	"syscall"

	"github.com/pystackx/pystackx/native/internal/arm64"
	"github.com/pystackx/pystackx/native/internal/cursor"
)

// kernelThread decodes struct user_pt_regs.
func (aarch64) kernelThread(set []byte) (t Thread, err error) {
	c := cursor.At(set, 0)
	for number := range arm64.PC + 1 {
		t.Regs.Set(number, Addr(c.U64()))
	}
	return t, c.Err()
}

// syscallAt goes by the code, as the kernel has forgotten the call by the time that registers can be read. For a call
// that will be repeated, the kernel has stepped back to the instruction. A call that fails has lost its first argument.
func (aarch64) syscallAt(regs *Regs, code Memory) *Syscall {
	const numberRegister = 8
	pc := regs.values[arm64.PC]
	interrupted := int64(regs.values[0]) == -int64(syscall.EINTR)
	willRepeat := instructionAt(code, pc) == arm64.SystemCall
	hasFailed := interrupted && instructionAt(code, pc-arm64.Size) == arm64.SystemCall
	if !willRepeat && !hasFailed {
		return nil
	}
	call := &Syscall{Name: syscallName(arm64Syscalls[:], int(regs.values[numberRegister]))}
	for i := range call.Args {
		call.Args[i] = uint64(regs.values[i])
	}
	return call
}

func (aarch64) syscallThread(number int, args [6]uint64, sp, pc Addr) Thread {
	var t Thread
	t.Regs.Set(arm64.PC, pc)
	t.Regs.Set(arm64.SP, sp)
	if number >= 0 {
		t.Syscall = &Syscall{Name: syscallName(arm64Syscalls[:], number), Args: args}
	}
	return t
}

var arm64Syscalls = [...]string{
	4: "io_getevents", 22: "epoll_pwait", 25: "fcntl", 29: "ioctl", 32: "flock", 56: "openat", 57: "close", 61: "getdents64",
	63: "read", 64: "write", 65: "readv", 66: "writev", 67: "pread64", 68: "pwrite64", 71: "sendfile", 72: "pselect6", 73: "ppoll",
	76: "splice", 79: "newfstatat", 80: "fstat", 81: "sync", 82: "fsync", 83: "fdatasync", 93: "exit", 94: "exit_group", 95: "waitid",
	98: "futex", 101: "nanosleep", 115: "clock_nanosleep", 124: "sched_yield", 128: "restart_syscall", 129: "kill", 130: "tkill",
	131: "tgkill", 133: "rt_sigsuspend", 135: "rt_sigprocmask", 137: "rt_sigtimedwait", 182: "mq_timedsend", 183: "mq_timedreceive",
	188: "msgrcv", 189: "msgsnd", 192: "semtimedop", 193: "semop", 202: "accept", 203: "connect", 206: "sendto", 207: "recvfrom",
	211: "sendmsg", 212: "recvmsg", 214: "brk", 215: "munmap", 220: "clone", 221: "execve", 222: "mmap", 226: "mprotect", 227: "msync",
	233: "madvise", 242: "accept4", 243: "recvmmsg", 260: "wait4", 269: "sendmmsg", 278: "getrandom", 285: "copy_file_range", 286: "preadv2", 287: "pwritev2", 291: "statx", 292: "io_pgetevents",
	426: "io_uring_enter", 435: "clone3", 441: "epoll_pwait2", 449: "futex_waitv",
}

// The control block lies below the thread pointer, at a distance that changes with each release of the C library.
func (aarch64) controlBlocks() controlBlocks {
	return controlBlocks{glibcID: 0xd0, muslLinks: 8, muslID: 0x20, below: pageSize}
}
