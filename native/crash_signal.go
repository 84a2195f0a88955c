package native

import (
	"syscall"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

// A Signal is what the kernel says of one signal.
type Signal struct {
	TID    int
	Number syscall.Signal
	// Origin says which of Address and Sender is set, if either.
	Origin  Origin
	Address Addr
	// Sender is a process id in the receiver's pid namespace, or 0 for a process outside it.
	Sender int
}

// Origin is where a signal came from.
type Origin uint8

// The origins of a signal.
const (
	Unrecorded Origin = iota
	Fault             // the thread's own instruction, at a known address
	Kernel            // with no address: a protection fault, a limit, a key, or no room for the handler
	Sent              // by kill or the like
)

// ParseSignal decodes a siginfo_t.
func ParseSignal(info []byte) (Signal, bool) {
	const sentByKernel, sentByKill, sentByQueue, sentToThread = 0x80, 0, -1, -6
	c := cursor.At(info, 0)
	number := c.U32()
	errno := c.U32()
	code := int32(c.U32())
	_ = c.U32()
	detail := c.U64()
	s := Signal{Number: syscall.Signal(number), Origin: Kernel}
	switch {
	case code == sentByKill || code == sentByQueue || code == sentToThread:
		s.Origin = Sent
		s.Sender = int(int32(detail))
	case code > 0 && code < sentByKernel && s.Number != syscall.SIGSYS:
		s.Origin = Fault
		s.Address = Addr(detail)
	}
	isSignal := number > 0 && number <= 64
	return s, c.Err() == nil && isSignal && errno == 0
}

// DumpsCore reports whether the signal's default action is that of a crash.
func (s Signal) DumpsCore() bool {
	switch s.Number {
	case syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGTRAP,
		syscall.SIGSYS, syscall.SIGQUIT, syscall.SIGXCPU, syscall.SIGXFSZ:
		return true
	}
	return false
}

// An Interruption is what a signal frame holds about the signal that is being handled.
type Interruption struct {
	// Trap is the processor's last fault on this thread, which is old news if the
	// signal was sent. Its Number is 0 if the thread was in a system call.
	Trap Signal
	// Info is filled in only for a handler that asked for a siginfo_t. Otherwise Info is old bytes of the stack, or zero.
	Info Signal
	// Vectors are the floating-point registers of the code that was interrupted, or nil.
	Vectors *Vectors
}

// Interruption reads a frame for which Signal is set.
func (s *Space) Interruption(frame *Frame) (Interruption, error) {
	return s.machine.interruption(s, frame.SP)
}

// TransfersControl reports whether the instruction at pc takes its destination from a register or the stack.
func (s *Space) TransfersControl(pc Addr) bool { return s.machine.transfersControl(s, pc) }
