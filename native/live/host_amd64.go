package live

import (
	"github.com/pystackx/pystackx/native"
)

const (
	hostArch               = native.AMD64
	spRegister, pcRegister = 7, 16
	syscallInstruction     = "\x0f\x05"
	resultReplacesArgument = false
)

// trampoline ends with rcx as a system call leaves it. See savedCall.
const trampoline = syscallInstruction +
	"\x59" + //         pop   rcx         Done
	"\xe3\x0a" + //     jrcxz restore
	"\x48\x85\xc0" + // test  rax, rax
	"\x79\x02" + //     jns   add
	"\x31\xc0" + //     xor   eax, eax    an error after some progress is not reported
	"\x48\x01\xc8" + // add:  add rax, rcx
	"\x5f\x5e\x5a" + // restore: pop rdi, rsi, rdx
	"\x41\x5a\x41\x58\x41\x59" + // pop r10, r8, r9
	"\x59" + //         pop   rcx         PC
	"\x5c" + //         pop   rsp         SP
	"\x3e\xff\xe1" //   notrack jmp rcx

// syscallResult says whether the thread may be returning from a system call.
func (r *registerSet) syscallResult() (number int, result int64, possible bool) {
	return int(int64(r.Orig_rax)), int64(r.Rax), int64(r.Orig_rax) >= 0
}

func (r *registerSet) arguments() [6]uint64 { return [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9} }

func (r *registerSet) place() (pc, sp native.Addr) { return native.Addr(r.Rip), native.Addr(r.Rsp) }

// repeatCall has the kernel make the call again from just before pc, unless a handler is due.
func (r *registerSet) repeatCall(pc, sp native.Addr, args [6]uint64) {
	const restartUnlessHandled = -514 // ERESTARTNOHAND
	r.returnFrom(&call{Syscall: native.Syscall{Args: args}, pc: pc, sp: sp, result: restartUnlessHandled})
}

// stepBack repeats the call without the kernel's help.
func (r *registerSet) stepBack() { r.Rip, r.Rax = r.Rip-uint64(len(syscallInstruction)), r.Orig_rax }

func (r *registerSet) returnFrom(c *call) {
	r.Rip, r.Rsp, r.Rax = uint64(c.pc), uint64(c.sp), uint64(c.result)
	r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9 = c.Args[0], c.Args[1], c.Args[2], c.Args[3], c.Args[4], c.Args[5]
}

func (r *registerSet) threadPointer(int) native.Addr { return native.Addr(r.Fs_base) }

// recoverFirstArgument has nothing to do here, as the result has a register of its own.
func recoverFirstArgument(int, *registerSet, *call, *sightings) error { return nil }
