package native

import (
	"debug/elf"
	"math/bits"

	"github.com/pystackx/pystackx/native/internal/cfi"
)

// Regs holds some or all general registers, by their DWARF numbers.
type Regs struct {
	values [cfi.Registers]Addr
	known  uint64
}

// Get returns a register if it is known.
func (r *Regs) Get(number int) (Addr, bool) {
	if number < 0 || number >= len(r.values) || r.known>>number&1 == 0 {
		return 0, false
	}
	return r.values[number], true
}

// Set makes a register known. Numbers that play no part in unwinding are ignored.
func (r *Regs) Set(number int, value Addr) {
	if number >= 0 && number < len(r.values) {
		r.values[number] = value
		r.known |= 1 << number
	}
}

func (r *Regs) forget(number int) { r.known &^= 1 << number }

func (r *Regs) kept(calleeSaved uint64) *Kept {
	kept := &Kept{Values: make([]Addr, 0, bits.OnesCount64(calleeSaved)), All: calleeSaved&^r.known == 0,
		numbers: calleeSaved & r.known}
	for left := r.known & calleeSaved; left != 0; left &= left - 1 {
		kept.Values = append(kept.Values, r.values[bits.TrailingZeros64(left)])
	}
	return kept
}

func (k *Kept) regs() (regs Regs) {
	if k == nil {
		return regs
	}
	numbers := k.numbers
	for _, value := range k.Values {
		regs.Set(bits.TrailingZeros64(numbers), value)
		numbers &= numbers - 1 // clears the lowest bit
	}
	return regs
}

// An Arch is a processor architecture, by its ELF machine number.
type Arch elf.Machine

// The architectures that can be unwound. A host of either architecture reads the cores of both.
const (
	AMD64 = Arch(elf.EM_X86_64)
	ARM64 = Arch(elf.EM_AARCH64)
)

// Supported reports whether this package can unwind the architecture.
func (a Arch) Supported() bool { return a.machine() != nil }

// SP returns the stack pointer if it is known.
func (a Arch) SP(regs *Regs) (Addr, bool) { return regs.Get(a.machine().abi().sp) }

// ThreadFromKernel decodes the kernel's general register set (NT_PRSTATUS), as
// ptrace and core files give it. On arm64 the set lacks the thread pointer.
func (a Arch) ThreadFromKernel(set []byte) (Thread, error) { return a.machine().kernelThread(set) }

// FindSyscall completes a thread from [Arch.ThreadFromKernel] on an architecture whose registers alone do not say which
// system call the thread is in.
func (a Arch) FindSyscall(t *Thread, code Memory) {
	if a == ARM64 {
		t.Syscall = aarch64{}.syscallAt(&t.Regs, code)
	}
}

// ThreadInSyscall builds a sleeping thread from what /proc gives: its system call, its sp and its pc. number is
// negative if the thread is in no system call.
func (a Arch) ThreadInSyscall(number int, args [6]uint64, sp, pc Addr) Thread {
	return a.machine().syscallThread(number, args, sp, pc)
}

func (a Arch) machine() machine {
	switch a {
	case AMD64:
		return amd64{}
	case ARM64:
		return aarch64{}
	}
	return nil
}
