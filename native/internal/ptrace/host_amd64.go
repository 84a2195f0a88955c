package ptrace

import (
	"github.com/pystackx/pystackx/native"
)

// What differs between architectures.
const (
	Arch                   = native.AMD64
	SyscallInstruction     = "\x0f\x05"
	ResultReplacesArgument = false
)

// SyscallResult says whether the thread may be returning from a system call.
func (r *Registers) SyscallResult() (number int, result int64, possible bool) {
	return int(int64(r.Orig_rax)), int64(r.Rax), int64(r.Orig_rax) >= 0
}

// RestartPoint says whether the kernel is about to repeat the thread's call, and where that returns to.
func (r *Registers) RestartPoint(native.Memory) (pc native.Addr, restarts bool) {
	return native.Addr(r.Rip), IsRestart(int64(r.Rax))
}

// Arguments returns the registers that hold those of a system call.
func (r *Registers) Arguments() [6]uint64 { return [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9} }

// Place returns where the thread is.
func (r *Registers) Place() (pc, sp native.Addr) { return native.Addr(r.Rip), native.Addr(r.Rsp) }

// RepeatCall has the kernel make the call again, unless a handler is due.
func (r *Registers) RepeatCall(c Call) {
	const restartUnlessHandled = -514 // ERESTARTNOHAND
	r.moveTo(c.PC, c.SP, c.Args, restartUnlessHandled)
}

// BeginCall puts the thread at the instruction that makes a call.
func (r *Registers) BeginCall(c Call) {
	r.moveTo(c.PC.Add(-len(SyscallInstruction)), c.SP, c.Args, int64(c.Number))
}

// ReturnFrom has the thread return from a call with a result.
func (r *Registers) ReturnFrom(c Call, result int64) { r.moveTo(c.PC, c.SP, c.Args, result) }

func (r *Registers) moveTo(pc, sp native.Addr, args [6]uint64, rax int64) {
	r.Rip = uint64(pc)
	r.Rsp = uint64(sp)
	r.Rax = uint64(rax)
	r.Rdi = args[0]
	r.Rsi = args[1]
	r.Rdx = args[2]
	r.R10 = args[3]
	r.R8 = args[4]
	r.R9 = args[5]
}

// SteerEntry chooses the call that a thread is entering, and moves the place that it returns to.
func (r *Registers) SteerEntry(_, number, skipped int) {
	r.Orig_rax = uint64(number)
	r.Rip += uint64(skipped)
}

// ThreadPointer returns the base of the thread's local storage.
func (r *Registers) ThreadPointer(int) native.Addr { return native.Addr(r.Fs_base) }

// KeptFirstArgument has little to do here, as the result has a register of its own.
func KeptFirstArgument(_ int, regs *Registers) (uint64, error) { return regs.Rdi, nil }
