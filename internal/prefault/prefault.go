// Package prefault has the kernel provide, in one call on another processor, the pages that
// the heap is about to grow into. A fault for each of them would be a tenth of a dump's time.
//
// It works by being imported, and imports next to nothing, so that it starts before the libraries do.
package prefault

import (
	"syscall"
	"unsafe"
)

func init() {
	const populateWrite = 23 // MADV_POPULATE_WRITE, from Linux 5.14. It changes no contents
	const notOnTheStack, ahead = 72 << 10, 1536 << 10
	newest := make([]byte, notOnTheStack)
	go func() {
		_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, uintptr(unsafe.Pointer(&newest[0]))&^uintptr(syscall.Getpagesize()-1), ahead, populateWrite)
	}()
}
