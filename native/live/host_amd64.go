package live

import (
	"github.com/pystackx/pystackx/native"
)

const (
	hostArch               = native.AMD64
	syscallInstruction     = "\x0f\x05"
	resultReplacesArgument = false
)

// syscallResult says whether the thread may be returning from a system call.
func (r *registerSet) syscallResult() (number int, result int64, possible bool) {
	return int(int64(r.Orig_rax)), int64(r.Rax), int64(r.Orig_rax) >= 0
}

// restartPoint says whether the kernel is about to repeat the thread's call, and where that returns to.
func (r *registerSet) restartPoint(native.Memory) (pc native.Addr, restarts bool) {
	return native.Addr(r.Rip), isRestart(int64(r.Rax))
}

func (r *registerSet) arguments() [6]uint64 { return [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9} }

func (r *registerSet) place() (pc, sp native.Addr) { return native.Addr(r.Rip), native.Addr(r.Rsp) }

// repeatCall has the kernel make the call again, unless a handler is due.
func (r *registerSet) repeatCall(c *call) {
	const restartUnlessHandled = -514 // ERESTARTNOHAND
	r.moveTo(c.pc, c.sp, c.Args, restartUnlessHandled)
}

// beginCall puts the thread at a system call instruction.
func (r *registerSet) beginCall(pc, sp native.Addr, number int, args [6]uint64) {
	r.moveTo(pc, sp, args, int64(number))
}

func (r *registerSet) returnFrom(c *call) { r.moveTo(c.pc, c.sp, c.Args, c.result) }

func (r *registerSet) moveTo(pc, sp native.Addr, args [6]uint64, rax int64) {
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

// steerEntry chooses the call that a thread is entering, and moves the place that it returns to.
func (r *registerSet) steerEntry(_, number, skipped int) {
	r.Orig_rax = uint64(number)
	r.Rip += uint64(skipped)
}

func (r *registerSet) threadPointer(int) native.Addr { return native.Addr(r.Fs_base) }

// keptFirstArgument has little to do here, as the result has a register of its own.
func keptFirstArgument(_ int, regs *registerSet) (uint64, error) { return regs.Rdi, nil }
