package ptrace

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

// Memory is the memory of a thread in a ptrace stop. ptrace moves a word at a time, and
// is the way where the system calls for more are missing or refused.
type Memory int

func (tid Memory) Read(addr native.Addr, p []byte) error {
	const fewWords = 16
	if len(p) > fewWords {
		if err := MoveMemory(false, int(tid), addr, p); !IsRefusal(err) {
			return err
		}
	}
	_, err := unix.PtracePeekText(int(tid), uintptr(addr), p)
	return err
}

// Write cannot change read-only memory.
func (tid Memory) Write(addr native.Addr, p []byte) error {
	err := MoveMemory(true, int(tid), addr, p)
	if IsRefusal(err) {
		_, err = unix.PtracePokeData(int(tid), uintptr(addr), p)
	}
	return err
}

// MoveMemory reads or writes all of a buffer, which must not be empty.
func MoveMemory(write bool, tid int, addr native.Addr, buffer []byte) (err error) {
	local := [1]unix.Iovec{{Base: &buffer[0], Len: uint64(len(buffer))}}
	remote := [1]unix.RemoteIovec{{Base: uintptr(addr), Len: len(buffer)}}
	var n int
	if write {
		n, err = unix.ProcessVMWritev(tid, local[:], remote[:], 0)
	} else {
		n, err = unix.ProcessVMReadv(tid, local[:], remote[:], 0)
	}
	if err == nil && n < len(buffer) {
		return unix.EFAULT
	}
	return err
}

// IsRefusal is true of a system call that the kernel lacks, or that a seccomp filter keeps from us.
func IsRefusal(err error) bool { return errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) }

// FollowsSyscall reports whether the instruction before pc makes a system call.
func FollowsSyscall(memory native.Memory, pc native.Addr) bool {
	var code [len(SyscallInstruction)]byte
	return memory.Read(pc.Add(-len(code)), code[:]) == nil && string(code[:]) == SyscallInstruction
}
