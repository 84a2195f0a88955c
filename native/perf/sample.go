package perf

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/cursor"
	"github.com/pystackx/pystackx/native/internal/x86"
)

// A Sample is a thread at one instant. As [native.Memory] it has the top of that thread's stack, and nothing else.
type Sample struct {
	PID, TID int
	Regs     native.Regs
	// copied is the addresses of stack.
	copied native.Range
	stack  []byte
}

func (s *Sample) Read(addr native.Addr, p []byte) error {
	if !s.copied.Contains(addr) || uint64(len(p)) > uint64(s.copied.End-addr) {
		return native.UnreadableError{Addr: addr}
	}
	copy(p, s.stack[addr-s.copied.Start:])
	return nil
}

// registers gives the DWARF number for each of perf's register numbers, or -1 for a register that is not wanted.
type registers struct {
	dwarf []int
	sp    int
}

func hostRegisters() registers { return registersOf(runtime.GOARCH) }

func registersOf(arch string) registers {
	if arch == "arm64" { // x0 to x30, sp and pc, in both
		return registers{[]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
			26, 27, 28, 29, 30, 31, 32}, 31}
	}
	return registers{[]int{
		x86.RAX, x86.RBX, x86.RCX, x86.RDX, x86.RSI, x86.RDI, x86.RBP, x86.RSP, x86.RIP,
		-1, -1, -1, -1, -1, -1, -1, // the flags and segments
		x86.R8, x86.R9, x86.R10, x86.R11, x86.R12, x86.R13, x86.R14, x86.R15,
	}, x86.RSP}
}

func (r registers) mask() (mask uint64) {
	for bit, number := range r.dwarf {
		if number >= 0 {
			mask |= 1 << bit
		}
	}
	return mask
}

// parse fails for a thread that has no user registers, or runs 32-bit code.
func (r registers) parse(body []byte) (s Sample, ok bool) {
	c := cursor.At(body, 0)
	s.PID = int(c.U32())
	s.TID = int(c.U32())
	if c.U64() != unix.PERF_SAMPLE_REGS_ABI_64 {
		return s, false
	}
	for _, number := range r.dwarf {
		if number >= 0 {
			s.Regs.Set(number, native.Addr(c.U64()))
		}
	}
	// The room for the copy is followed by how much of it was filled.
	s.stack = c.Bytes(c.U64())
	if len(s.stack) > 0 {
		s.stack = s.stack[:min(c.U64(), uint64(len(s.stack)))]
	}
	sp, _ := s.Regs.Get(r.sp)
	s.copied = native.Range{Start: sp, End: sp.Add(len(s.stack))}
	return s, c.Err() == nil
}

func lostIn(kind uint32, body []byte) int {
	const countAt = 8 // after the event's id
	switch kind {
	case unix.PERF_RECORD_LOST:
		c := cursor.At(body, countAt)
		return int(min(c.U64(), 1<<32))
	case unix.PERF_RECORD_SAMPLE:
		return 1
	}
	return 0
}
