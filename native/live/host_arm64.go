package live

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

const hostArch = native.ARM64

// repeatCall cannot be done here: a call's result has replaced its first argument, which ptrace has no way to ask for.
func (r *registerSet) repeatCall() bool { return false }

func threadPointer(tid int, _ native.Thread) (pointer native.Addr) {
	_ = transfer(unix.PTRACE_GETREGSET, tid, unix.NT_ARM_TLS, unsafe.Slice((*byte)(unsafe.Pointer(&pointer)), unsafe.Sizeof(pointer)))
	return pointer
}
