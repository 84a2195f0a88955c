package live

import (
	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

const hostArch = native.AMD64

// repeatCall turns a result of EINTR into the kernel's own code for trying again unless a handler is due.
func (r *registerSet) repeatCall() bool {
	const restartUnlessHandled = 514 // ERESTARTNOHAND
	if -r.Rax != uint64(unix.EINTR) {
		return false
	}
	r.Rax = 1<<64 - restartUnlessHandled
	return true
}

func threadPointer(_ int, thread native.Thread) native.Addr { return thread.Pointer }
