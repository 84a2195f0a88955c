package fake

import (
	"bytes"
	"debug/elf"
	_ "embed"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native"
)

//go:embed testdata/frames.S
var frames []byte

// Where a [Stack] has its code and its memory.
const (
	CodeAt    = 0x40_0000
	StackTop  = 0x7000_0000
	stackSize = 64 << 10
)

// The DWARF numbers of x86-64's registers.
const rbp, rsp, rip = 6, 7, 16

// Code is the functions of testdata/frames.S, one for each shape of frame.
type Code struct {
	image   []byte
	symbols map[string]native.Range
}

// Assemble builds the code, which is for x86-64.
func Assemble(t testing.TB) *Code {
	if runtime.GOARCH != "amd64" {
		testbed.Missing(t, "an assembler for x86-64")
	}
	source := filepath.Join(t.TempDir(), "frames.S")
	testbed.Check(t, os.WriteFile(source, frames, 0o600))
	linked := testbed.Compile(t, source, "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,--eh-frame-hdr")
	file, err := elf.NewFile(bytes.NewReader(linked))
	testbed.Check(t, err)
	symbols, err := file.Symbols()
	testbed.Check(t, err)
	code := &Code{Image(t, linked), map[string]native.Range{}}
	for _, s := range symbols {
		code.symbols[s.Name] = native.Range{Start: CodeAt + native.Addr(s.Value), End: CodeAt + native.Addr(s.Value+s.Size)}
	}
	return code
}

// Image lays a small library out as the loader would.
func Image(t testing.TB, library []byte) []byte {
	file, err := elf.NewFile(bytes.NewReader(library))
	testbed.Check(t, err)
	image := make([]byte, 8192)
	for _, segment := range file.Progs {
		_, _ = segment.ReadAt(image[segment.Vaddr:segment.Vaddr+segment.Filesz], 0)
	}
	return image
}

// Function returns a function's extent.
func (c *Code) Function(name string) native.Range { return c.symbols[name] }

// A Call is one frame that has been built, which is the right answer for an unwinder.
type Call struct {
	Function    string
	PC, SP, CFA native.Addr
}

// A Stack is a process with one thread, whose stack is built call by call.
type Stack struct {
	*Target
	// Calls is innermost first.
	Calls []Call

	code *Code
	fp   native.Addr
}

// NewStack returns a process whose thread is in the function that it began in.
func (c *Code) NewStack() *Stack {
	const pid = 100
	s := &Stack{Target: &Target{Info: native.Process{PID: pid, Arch: native.AMD64}, TIDs: []int{pid}}, code: c}
	s.Map(native.Mapping{Range: native.Range{Start: CodeAt}, Path: "/frames.so", Exec: true}, c.image)
	s.MapData(StackTop-stackSize, stackSize)
	s.Calls = []Call{{Function: "first", PC: c.symbols["first_return"].Start, SP: StackTop - 64, CFA: StackTop - 56}}
	return s
}

// Call has the innermost frame call each function in turn.
func (s *Stack) Call(functions ...string) *Stack {
	const size, allocated = 64, 256 // as in frames.S
	for _, function := range functions {
		caller := s.Calls[0]
		call := Call{function, s.code.symbols[function+"_return"].Start, caller.SP - size, caller.SP}
		s.Put(call.CFA-8, caller.PC)
		if _, keepsFP := s.code.symbols[function+"_framed"]; keepsFP {
			s.Put(call.CFA-16, s.fp)
			s.fp = call.CFA - 16
			call.SP -= allocated
		}
		s.Calls = slices.Insert(s.Calls, 0, call)
	}
	return s
}

// Sleeping returns the thread as /proc shows it: with no registers but pc and sp.
func (s *Stack) Sleeping() native.Thread {
	thread := native.Thread{State: native.Sleeping}
	thread.Regs.Set(rip, s.Calls[0].PC)
	thread.Regs.Set(rsp, s.Calls[0].SP)
	return thread
}

// AsProgram adds what a profile needs: start-up data, and ids above the kernel's limit, which /proc knows nothing of.
func (s *Stack) AsProgram(threads int) *Stack {
	const firstID = 1 << 23
	s.Info.PID = firstID
	s.Info.StackStart = StackTop - 48
	s.Random = StackTop - 16
	s.TIDs = nil
	for i := range threads {
		s.TIDs = append(s.TIDs, firstID+i)
	}
	return s
}

// Stopped returns the thread as ptrace shows it.
func (s *Stack) Stopped(state native.State) native.Thread {
	thread := s.Sleeping()
	thread.State = state
	thread.Paused = true
	thread.Regs.Set(rbp, s.fp)
	return thread
}
