package tests

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

func TestCrashOfA32BitProgramSaysWhyItHasNoStacks(t *testing.T) {
	t.Parallel()
	source := t.TempDir() + "/crash.c"
	testbed.Check(t, os.WriteFile(source, []byte("void _start(void) { *(volatile int *)0 = 1; }"), 0o644))
	crash := program(t, "crash32", "cc", "-m32", "-static", "-nostdlib", source)
	r := runCommand(t, supervised(underShell(`exec "$@"`, exec.Command(crash))))
	if cannotRun := 126; r.status == cannotRun {
		testbed.Missing(t, "a kernel that runs 32-bit programs")
	}
	if !strings.Contains(r.stderr, "SIGSEGV") || !strings.Contains(strings.Join(strings.Fields(r.stderr), " "), "is a 32-bit program") {
		t.Error(r.stderr)
	}
}
