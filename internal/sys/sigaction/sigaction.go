// Package sigaction changes what a signal does in the ways that os/signal cannot. It acts only on our own process.
package sigaction

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Action is the kernel's struct sigaction. The zero value is a signal's default.
type Action struct{ Handler, Flags, Restorer, Mask uint64 }

// Swap sets a signal's action, unless action is nil, and returns the previous action.
func Swap(signal unix.Signal, action *Action) (previous Action, err error) {
	const maskSize = 8
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(action)),
		uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	if errno != 0 {
		return previous, errno
	}
	return previous, nil
}
