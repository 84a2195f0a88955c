package tests

import (
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// The process is stopped by a signal after each step, and so can be read by the command.
func TestEveryInstructionOfALeaf(t *testing.T) {
	t.Parallel()
	needAnyProcess(t)
	target := testbed.Start(t, exec.Command(program(t, "stepped", "cc", "../testdata/stepped.c")))
	target.Expect("READY", nil)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid := target.PID()
	seen := map[report.Addr]bool{}
	trace := func(request int, signal syscall.Signal) {
		if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(pid), 0, uintptr(signal), 0, 0); errno != 0 {
			t.Fatal(errno)
		}
	}
	await := func() {
		_, err := unix.Wait4(pid, nil, unix.WALL|unix.WUNTRACED, nil)
		testbed.Check(t, err)
	}
	testbed.Await(t, "it is in its loop", func() bool { return slices.Contains(functions(dump(t, pid).Threads[0].Frames), "framed") })
	testbed.Check(t, target.Process.Signal(syscall.SIGSTOP))
	await()
	stacks := map[string]string{"main": " main", "framed": " main framed", "leaf": " main framed leaf"}
	visited := map[string]bool{}
	for repeats := 0; repeats < 12; {
		thread := dump(t, "--stop", pid).Threads[0]
		last := thread.Frames[len(thread.Frames)-1]
		want, known := stacks[last.Function]
		if !known || !strings.HasSuffix(strings.Join(functions(thread.Frames), " "), want) {
			t.Fatal("not a stack of stepped.c:", describe(thread))
		}
		guessed := func(f report.Frame) bool { return f.Gap || f.UnwoundBy != "cfi" }
		if thread.Incomplete || slices.ContainsFunc(thread.Frames[:len(thread.Frames)-1], guessed) {
			t.Fatal("not unwound by CFI alone:", describe(thread))
		}
		visited[last.Function] = true
		if seen[*last.PC] {
			repeats++
		}
		seen[*last.PC] = true
		trace(unix.PTRACE_SEIZE, 0)
		for await(); ; {
			var regs unix.PtraceRegs
			trace(unix.PTRACE_SINGLESTEP, 0)
			await()
			testbed.Check(t, unix.PtraceGetRegs(pid, &regs))
			if regs.PC() != uint64(*last.PC) {
				break
			}
		}
		trace(unix.PTRACE_DETACH, 0) // into the stop that it was in
		testbed.Await(t, "it is stopped again", func() bool { return strings.HasPrefix(testbed.StatusField(pid, "State"), "T") })
	}
	if len(seen) < 20 || len(visited) != len(stacks) {
		t.Errorf("only %d instructions were seen, in %v", len(seen), visited)
	}
}
