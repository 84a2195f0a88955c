package resume

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/auxv"
	"github.com/pystackx/pystackx/native/internal/ptrace"
	"github.com/pystackx/pystackx/native/internal/trampoline"
)

const (
	redZone = 128
	// A signal handler's frame is larger than this, so any stack can spare it.
	safeStackUse = 1024
)

// scratchAt is where a remainder's structures go, below the program's own stack.
func scratchAt(sp native.Addr, size int) native.Addr { return sp.Add(-redZone-size) &^ 15 }

// detour sets regs to make the rest of a transfer from the trampoline. It is the last resort, and the only write to a
// target's memory. The code goes in the process's own copy of the page, as a debugger's breakpoint does.
func detour(tid int, regs *ptrace.Registers, c *call, rest *remainder) error {
	memory := ptrace.Memory(tid)
	start, err := trampoline.Place(ptrace.Arch, memory, auxv.Value(tid, memory, auxv.VDSO))
	if err != nil {
		return err
	}
	code, step := trampoline.Code(ptrace.Arch)
	if _, err := unix.PtracePokeText(tid, uintptr(start), []byte(code)); err != nil {
		return fmt.Errorf("the vDSO cannot be written: %w", err)
	}
	frame := trampoline.Frame{Done: c.result, Args: c.Args, PC: c.PC, SP: c.SP, Number: int64(c.Number)}
	data, _ := binary.Append(nil, binary.LittleEndian, frame)
	data = append(data, rest.scratch...)
	sp := scratchAt(c.SP, len(rest.scratch)) - trampoline.FrameSize
	if len(data) > safeStackUse && !onThreadStack(tid, regs, native.Range{Start: sp, End: c.SP}) {
		return errors.New("its stack may have no room")
	}
	if err := memory.Write(sp, data); err != nil {
		return fmt.Errorf("its stack cannot be written: %w", err)
	}
	regs.BeginCall(ptrace.Call{Number: c.Number, Args: rest.args, PC: start.Add(step), SP: sp})
	return nil
}

// onThreadStack rules out a coroutine's stack, which may be small and have another just below it.
func onThreadStack(tid int, regs *ptrace.Registers, used native.Range) bool {
	mappings, _ := procfs.Process(tid).Mappings()
	pointer := regs.ThreadPointer(tid)
	return slices.ContainsFunc(mappings, func(m procfs.Mapping) bool {
		mapped := native.Range{Start: native.Addr(m.Start), End: native.Addr(m.End)}
		isThreadStack := m.Path == "[stack]" || m.Path == "" && mapped.Contains(pointer)
		return isThreadStack && mapped.Contains(used.Start) && mapped.Contains(used.End)
	})
}
