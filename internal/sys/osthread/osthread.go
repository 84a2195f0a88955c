// Package osthread runs code that changes the OS thread under it.
package osthread

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Disposable starts job on an OS thread that ends with it. The kernel
// then undoes whatever that thread had become: a tracer, or another user.
func Disposable(job func()) {
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			job()
			return
		}
		// Go never ends the main thread. Occupy the main thread, so that the next try gets another thread.
		moved := make(chan struct{})
		Disposable(func() {
			close(moved)
			job()
		})
		<-moved
		runtime.UnlockOSThread()
	}()
}
