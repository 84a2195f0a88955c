package tests

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// buildPyPy makes a program with the file names of PyPy. It crashes if it has an argument, and otherwise sleeps.
func buildPyPy(t *testing.T) string {
	dir := t.TempDir()
	shell(t, dir, `echo '#include <unistd.h>
int pypy_main_startup(int count) { return count > 1 ? *(volatile int *)0 : read(0, &count, 1); }' > lib.c
		echo 'int pypy_main_startup(int); int main(int count) { return pypy_main_startup(count); }' > main.c
		cc -shared -fPIC -o libpypy3.9-c.so lib.c; cc -o python main.c -L. -lpypy3.9-c -Wl,-rpath,"$PWD"`)
	return dir + "/python"
}

func TestPyPyIsNamed(t *testing.T) {
	t.Parallel()
	const warning = "runs PyPy, which is not supported"
	pypy := buildPyPy(t)
	mustContain(t, runCommand(t, supervised(command(pypy, "crash"))).stderr, warning)

	target := testbed.Start(t, dumpingCore(t, command(pypy)))
	testbed.AwaitSyscall(t, target.PID(), syscall.SYS_READ)
	_, notes := recorded(t, "--idle", "--duration", "50ms", target.PID())
	mustContain(t, notes, warning)
	liveAndDead(t, target, func(process *report.Process) {
		mustContain(t, fmt.Sprint(process.Warnings), warning)
		if strings.Contains(fmt.Sprint(process.Warnings), "no Python") {
			t.Error(process.Warnings)
		}
	})
}
