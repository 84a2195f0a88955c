package native

import (
	"github.com/pystackx/pystackx/native/internal/cursor"
	"github.com/pystackx/pystackx/native/internal/x86"
)

func (amd64) syscallArguments() [6]int {
	return [6]int{x86.RDI, x86.RSI, x86.RDX, x86.R10, x86.R8, x86.R9}
}

// kernelThread decodes struct user_regs_struct.
func (a amd64) kernelThread(set []byte) (Thread, error) {
	var t Thread
	c := cursor.At(set, 0)
	for _, number := range []int{
		x86.R15, x86.R14, x86.R13, x86.R12, x86.RBP, x86.RBX, x86.R11, x86.R10,
		x86.R9, x86.R8, x86.RAX, x86.RCX, x86.RDX, x86.RSI, x86.RDI,
	} {
		t.Regs.Set(number, Addr(c.U64()))
	}
	syscall := int64(c.U64())
	pc := c.U64()
	_ = c.U64() // cs
	_ = c.U64() // eflags
	sp := c.U64()
	_ = c.U64() // ss
	t.Regs.Set(x86.RIP, Addr(pc))
	t.Regs.Set(x86.RSP, Addr(sp))
	t.Pointer = Addr(c.U64())
	// A call that the stop cut short returns EINTR or one of the kernel's restart codes.
	const eintr, firstRestart, lastRestart = 4, 512, 516
	errno := -int64(t.Regs.values[x86.RAX])
	willRestart := errno >= firstRestart && errno <= lastRestart
	if syscall >= 0 && (errno == eintr || willRestart) {
		t.Syscall = &Syscall{Name: syscallName(amd64Syscalls[:], int(syscall))}
		for i, number := range a.syscallArguments() {
			t.Syscall.Args[i] = uint64(t.Regs.values[number])
		}
	}
	return t, c.Err()
}

func (a amd64) syscallThread(number int, args [6]uint64, sp, pc Addr) Thread {
	var t Thread
	t.Regs.Set(x86.RIP, pc)
	t.Regs.Set(x86.RSP, sp)
	if number >= 0 {
		t.Syscall = &Syscall{Name: syscallName(amd64Syscalls[:], number), Args: args}
		for i, register := range a.syscallArguments() {
			t.Regs.Set(register, Addr(args[i])) // vfork keeps its return address in an argument's register
		}
	}
	return t
}

var amd64Syscalls = [...]string{
	0: "read", 1: "write", 2: "open", 3: "close", 4: "stat", 5: "fstat", 6: "lstat", 7: "poll", 9: "mmap",
	10: "mprotect", 11: "munmap", 12: "brk", 14: "rt_sigprocmask", 16: "ioctl", 17: "pread64", 18: "pwrite64",
	19: "readv", 20: "writev", 23: "select", 24: "sched_yield", 26: "msync", 28: "madvise", 34: "pause",
	35: "nanosleep", 40: "sendfile", 42: "connect", 43: "accept", 44: "sendto", 45: "recvfrom", 46: "sendmsg",
	47: "recvmsg", 56: "clone", 57: "fork", 58: "vfork", 59: "execve", 60: "exit", 61: "wait4", 62: "kill",
	65: "semop", 69: "msgsnd", 70: "msgrcv", 72: "fcntl", 73: "flock", 74: "fsync", 75: "fdatasync",
	128: "rt_sigtimedwait", 130: "rt_sigsuspend", 162: "sync", 200: "tkill", 202: "futex", 208: "io_getevents",
	217: "getdents64", 219: "restart_syscall", 220: "semtimedop", 230: "clock_nanosleep", 231: "exit_group",
	232: "epoll_wait", 234: "tgkill", 242: "mq_timedsend", 243: "mq_timedreceive", 247: "waitid", 257: "openat",
	262: "newfstatat", 270: "pselect6", 271: "ppoll", 275: "splice", 281: "epoll_pwait", 288: "accept4",
	299: "recvmmsg", 307: "sendmmsg", 318: "getrandom", 326: "copy_file_range", 327: "preadv2", 328: "pwritev2", 332: "statx", 333: "io_pgetevents",
	426: "io_uring_enter", 435: "clone3", 441: "epoll_pwait2", 449: "futex_waitv",
}

func (amd64) controlBlocks() controlBlocks {
	return controlBlocks{glibcID: 0x2d0, muslLinks: 16, muslID: 0x30}
}
