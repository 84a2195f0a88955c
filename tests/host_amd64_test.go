package tests

import "syscall"

// The system calls in which pause and vfork wait, and the top of the address space.
const (
	inPause, inVfork = syscall.SYS_PAUSE, syscall.SYS_VFORK
	inSelect         = syscall.SYS_SELECT
	inEpoll          = syscall.SYS_EPOLL_WAIT
	highAddress      = "0x7.*"
	onARM64          = false
)
