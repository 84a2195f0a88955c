package live

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/native"
)

// The rest of a cut call is made from a trampoline: a system call instruction, and a few more that add the two
// counts, put the registers back and go to where the program made the call. So the thread needs no tracer
// to finish, and gets the true count even if pystackx is killed. The code lies in the padding of the vDSO.

// A savedCall is what the trampoline finds at the stack pointer. Its code depends on this order.
type savedCall struct {
	Done     int64
	Args     [6]uint64
	PC, SP   native.Addr
	Deadline int64
}

const (
	savedCallSize = 80
	redZone       = 128
	// A signal handler's frame is larger than this, so any stack can spare it.
	safeStackUse = 1024
	leastPage    = 4096
)

// scratchAt is where a remainder's structures go, below the program's own stack.
func scratchAt(sp native.Addr, size int) native.Addr { return sp.Add(-redZone-size) &^ 15 }

// savedAt returns the call whose rest a thread is making, if it has just made or is about to make the trampoline's.
func savedAt(memory native.Memory, pc, sp native.Addr) (saved savedCall, found bool) {
	const compared = 16
	var code [compared]byte
	if memory.Read(pc, code[:]) != nil ||
		string(code[:]) != trampoline[:compared] && string(code[:]) != trampoline[len(syscallInstruction):][:compared] {
		return saved, false
	}
	var data [savedCallSize]byte
	if memory.Read(sp, data[:]) != nil {
		return saved, false
	}
	_, err := binary.Decode(data[:], binary.LittleEndian, &saved)
	return saved, err == nil
}

// findTrampoline returns the place for it in a process, just past the vDSO's section headers.
func findTrampoline(memory native.Memory, vdso native.Addr) (native.Addr, error) {
	const tableOffset, entrySize, entries = 0x28, 0x3a, 0x3c
	var header [64]byte
	if memory.Read(vdso, header[:]) != nil || !bytes.HasPrefix(header[:], []byte("\x7fELF")) {
		return 0, errors.New("the process has no vDSO")
	}
	order := binary.LittleEndian
	end := order.Uint64(header[tableOffset:]) + uint64(order.Uint16(header[entrySize:]))*uint64(order.Uint16(header[entries:]))
	start := (end + 15) &^ 15
	if (start+uint64(len(trampoline))-1)/leastPage != (end-1)/leastPage {
		return 0, errors.New("the vDSO has no room")
	}
	return vdso + native.Addr(start), nil
}

// installTrampoline changes only the process's own copy of the page, as a debugger's breakpoint does.
func installTrampoline(tid int) (native.Addr, error) {
	memory := stoppedMemory(tid)
	at, err := findTrampoline(memory, auxiliaryValue(tid, memory, auxVDSO))
	if err != nil {
		return 0, err
	}
	present := make([]byte, len(trampoline))
	if err := memory.Read(at, present); err != nil || string(present) == trampoline {
		return at, err
	}
	// A killed pystackx may have written only a part.
	for i, b := range present {
		if b != 0 && b != trampoline[i] {
			return 0, errors.New("the vDSO has no room")
		}
	}
	if _, err := unix.PtracePokeText(tid, uintptr(at), []byte(trampoline)); err != nil {
		return 0, fmt.Errorf("the vDSO cannot be written: %w", err)
	}
	return at, nil
}

// detour sets regs to make the rest of a call from the trampoline.
func detour(tid int, regs *registerSet, c *call, rest *remainder) error {
	code, err := installTrampoline(tid)
	if err != nil {
		return err
	}
	saved := savedCall{Done: max(c.result, 0), Args: c.Args, PC: c.pc, SP: c.sp, Deadline: c.deadline}
	data, _ := binary.Append(nil, binary.LittleEndian, saved)
	data = append(data, rest.scratch...)
	sp := scratchAt(c.sp, len(rest.scratch)) - savedCallSize
	if len(data) > safeStackUse && !onThreadStack(tid, regs, native.Range{Start: sp, End: c.sp}) {
		return errors.New("its stack may have no room")
	}
	if err := stoppedMemory(tid).write(sp, data); err != nil {
		return fmt.Errorf("its stack cannot be written: %w", err)
	}
	regs.repeatCall(code.Add(len(syscallInstruction)), sp, rest.args)
	if c.result >= 0 && !procfs.StatusOf(tid).HasSignals {
		regs.stepBack() // gVisor repeats only a call that failed
	}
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

// withoutTrampoline shows a thread that is in the trampoline's call as being in the program's own.
func withoutTrampoline(memory native.Memory, t native.Thread) native.Thread {
	if t.Syscall == nil || kindOfCall(t.Syscall.Name) < waiting {
		return t
	}
	pc, _ := t.Regs.Get(pcRegister)
	sp, _ := hostArch.SP(&t.Regs)
	if saved, found := savedAt(memory, pc, sp); found {
		t.Syscall.Args = saved.Args
		t.Regs.Set(pcRegister, saved.PC)
		t.Regs.Set(spRegister, saved.SP)
	}
	return t
}
