package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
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
func detour(tid int, regs *registerSet, c *call, rest *remainder) error {
	memory := stoppedMemory(tid)
	start, err := trampoline.Place(hostArch, memory, auxiliaryValue(tid, memory, auxVDSO))
	if err != nil {
		return err
	}
	code, _ := trampoline.Code(hostArch)
	if _, err := unix.PtracePokeText(tid, uintptr(start), []byte(code)); err != nil {
		return fmt.Errorf("the vDSO cannot be written: %w", err)
	}
	frame := trampoline.Frame{Done: c.result, Args: c.Args, PC: c.pc, SP: c.sp, Number: int64(c.number)}
	data, _ := binary.Append(nil, binary.LittleEndian, frame)
	data = append(data, rest.scratch...)
	sp := scratchAt(c.sp, len(rest.scratch)) - trampoline.FrameSize
	if len(data) > safeStackUse && !onThreadStack(tid, regs, native.Range{Start: sp, End: c.sp}) {
		return errors.New("its stack may have no room")
	}
	if err := memory.write(sp, data); err != nil {
		return fmt.Errorf("its stack cannot be written: %w", err)
	}
	regs.beginCall(start, sp, c.number, rest.args)
	return nil
}

// onThreadStack rules out a coroutine's stack, which may be small and have another just below it.
func onThreadStack(tid int, regs *registerSet, used native.Range) bool {
	mappings, _ := procfs.Process(tid).Mappings()
	pointer := regs.threadPointer(tid)
	return slices.ContainsFunc(nativeMappings(mappings), func(m native.Mapping) bool {
		return m.Contains(used.Start) && m.Contains(used.End) && (m.Path == "[stack]" || m.Path == "" && m.Contains(pointer))
	})
}
