package tests

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

func TestMusl(t *testing.T) {
	t.Parallel()
	programs := []string{program(t, "musl-shared", "musl-gcc", "../testdata/musl.c")}
	if !inGuest() {
		// Distributions differ in whether musl has unwinding tables, so here is a copy that surely has none.
		shell(t, workDir, "objcopy --strip-all -R .eh_frame -R .eh_frame_hdr -R .gnu_debuglink -R .note.gnu.build-id /lib/ld-musl-*.so.1 libc.so")
		programs = append(programs, program(t, "musl-static", "musl-gcc", "-static", "../testdata/musl.c"),
			program(t, "musl-bare", "musl-gcc", "-Wl,-dynamic-linker,"+workDir+"/libc.so", "../testdata/musl.c"))
	}
	for _, path := range programs {
		target := testbed.Start(t, dumpingCore(t, exec.Command(path)))
		var want [6]muslThread
		for i := range want {
			target.Expect("FRAMES", &want[i])
			testbed.AwaitSyscall(t, want[i].TID, syscall.SYS_READ, syscall.SYS_FUTEX, syscall.SYS_NANOSLEEP, syscall.SYS_CLOCK_NANOSLEEP)
		}
		live := dump(t, target.PID())
		testbed.Check(t, target.Process.Signal(syscall.SIGQUIT))
		_ = target.Wait()
		for _, process := range []*report.Process{live, dump(t, coreIn(t, target.Dir))} {
			for _, each := range want {
				thread := threadOf(t, process, each.TID)
				// A sleeping thread's link register is not to be had.
				mayLack := 0
				if onARM64 && process == live {
					mayLack = 2
				}
				each.checkStack(t, path, thread, mayLack)
				// Only a recursive mutex records its owner.
				for function, owner := range map[string]int{"take": 0, "recursive_locker": process.PID} {
					if wait := thread.Wait; each.CFAs[function] != 0 && !strings.Contains(path, "static") &&
						(wait == nil || wait.Kind != report.OnMutex || wait.OwnerTID != owner || wait.OwnerGone) {
						t.Errorf("%s: %s waits for %+v, want a mutex of %d", path, function, wait, owner)
					}
				}
			}
		}
	}
}

// A muslThread is what a thread of musl.c says of itself. The main one gives no Top.
type muslThread struct {
	TID  int
	Top  uint64
	CFAs map[string]uint64
}

func (want muslThread) checkStack(t *testing.T, path string, thread *report.Thread, doubtfulInnermost int) {
	for name, cfa := range want.CFAs {
		if !slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return f.Function == name && uint64(f.CFA) == cfa }) || uint64(thread.StackTop) < cfa {
			t.Errorf("%s: no %s at %#x below the top %v: %s", path, name, cfa, thread.StackTop, describe(thread))
		}
	}
	if want.Top != 0 && uint64(thread.StackTop) != want.Top {
		t.Errorf("%s: the top is %v, want %#x", path, thread.StackTop, want.Top)
	}
	names := functions(thread.Frames)
	if i := slices.Index(names, "over_leftovers"); i >= 0 && !onARM64 {
		if names[i+1] != "dead_end" {
			t.Errorf("%s: calls that have returned are shown: %s", path, describe(thread))
		}
		return
	}
	if outer := thread.Frames[:len(thread.Frames)-doubtfulInnermost]; thread.Incomplete || slices.ContainsFunc(outer, func(f report.Frame) bool { return f.Gap }) {
		t.Errorf("%s: incomplete (%v), or with a gap: %s", path, thread.Incomplete, describe(thread))
	}
}
