package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/report"
	"github.com/pystackx/pystackx/internal/testbed"
)

// program compiles a test's C program, unless that has been done for a guest that has no compiler.
func program(t *testing.T, name, compiler string, args ...string) string {
	path := filepath.Join(workDir, name)
	if _, err := os.Stat(path); err != nil {
		testbed.Run(t, compiler, append([]string{"-O2", "-g", "-o", path}, args...)...)
	}
	return path
}

func TestMusl(t *testing.T) {
	t.Parallel()
	programs := []string{program(t, "musl-shared", "musl-gcc", "../testdata/musl.c")}
	if os.Getenv("PYSTACKX_GUEST") == "" {
		dir := t.TempDir()
		// Distributions differ in whether musl has unwinding tables, so here is a copy that surely has none.
		shell(t, dir, "objcopy --strip-all -R .eh_frame -R .eh_frame_hdr -R .gnu_debuglink -R .note.gnu.build-id /lib/ld-musl-*.so.1 libc.so")
		programs = append(programs, program(t, "musl-static", "musl-gcc", "-static", "../testdata/musl.c"),
			program(t, "musl-bare", "musl-gcc", "-Wl,-dynamic-linker,"+dir+"/libc.so", "../testdata/musl.c"))
	}
	for _, path := range programs {
		target := testbed.Start(t, dumpingCore(t, exec.Command(path)))
		var want [3]struct {
			TID  int
			CFAs map[string]uint64
		}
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
				for name, cfa := range each.CFAs {
					if !slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return f.Function == name && uint64(f.CFA) == cfa }) || uint64(thread.StackTop) < cfa {
						t.Errorf("%s: no %s at %#x below the top %v: %s", path, name, cfa, thread.StackTop, describe(thread))
					}
				}
				// A sleeping thread's link register is not to be had.
				outer := thread.Frames[:len(thread.Frames)-map[bool]int{true: 2}[onARM64 && process == live]]
				if thread.Incomplete || slices.ContainsFunc(outer, func(f report.Frame) bool { return f.Gap }) {
					t.Errorf("%s: incomplete (%v), or with a gap: %s", path, thread.Incomplete, describe(thread))
				}
				if _, locks := each.CFAs["take"]; locks && !strings.Contains(path, "static") && (thread.Wait == nil || thread.Wait.Kind != report.OnMutex || thread.Wait.OwnerTID != 0 || thread.Wait.OwnerGone) {
					t.Errorf("%s: the wait for a mutex that records no owner is %+v", path, thread.Wait)
				}
			}
		}
	}
}
