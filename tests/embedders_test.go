package tests

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

func TestProgramsThatEmbedPython(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start  func() *testbed.Target
		python string
	}{
		"uwsgi": {func() *testbed.Target {
			target, request := serve(t, command(testbed.Tool(t, "uwsgi"), "--plugin", "python3", "--http-socket", "fd://3", "--module", "service:app"))
			request()
			return target
		}, "app query"},
		"gdb": {func() *testbed.Target {
			target := testbed.Start(t, exec.Command(testbed.Tool(t, "gdb"), "-nx", "-batch", "-ex",
				`python import os, time; exec("def rest(): os.write(1, b'READY' + bytes([10])); time.sleep(86400)"); gdb.execute("python rest()")`))
			target.Expect("READY", nil)
			return target
		}, "<module> <module> rest"},
	} {
		pid := c.start().PID()
		awaitAsleep(t, pid)
		thread := dump(t, "--all-frames", pid).Threads[0]
		var ours, theirs []string
		for _, f := range slices.Backward(ofKind(thread, report.Native)) {
			ours = append(ours, fmt.Sprint(f.PC))
		}
		for _, frame := range framesByGDB(t, pid) {
			theirs = append(theirs, strings.Fields(frame)[1])
		}
		if got := strings.Join(functions(ofKind(thread, report.Python)), " "); got != c.python || len(theirs) == 0 || !slices.Equal(slices.Compact(ours), slices.Compact(theirs)) || thread.StackBase == 0 {
			t.Errorf("%s: gdb has %v, and we %v: %s", name, theirs, ours, describe(thread))
		}
	}
}

// OpenBLAS's kernels have no unwinding tables, align their stacks, and are too long to follow to their ends. gdb is lost in them.
func TestInsideBLASKernels(t *testing.T) {
	t.Parallel()
	needAnyProcess(t)
	c := command(testbed.Program(t, "programs", "python"), "-uc", "import numpy\na = numpy.ones((700, 700))\nprint('READY')\nwhile True: a @ a")
	c.Env = append(c.Env, "OPENBLAS_NUM_THREADS=2")
	target := testbed.Start(t, c)
	target.Expect("READY", nil)
	stacks := recordEnough(t, 200, target.PID())
	inKernel := stacks.count(`dgemm_(small_)?kernel[^;]*$`)
	whole := stacks.count(`^(<module> [^\[]*cblas_dgemm|(<module> [^;]*;\[worker thread, inferred\];)?blas_thread_server)` +
		`[^;]*(;[^;\[]*libopenblas[^;]*)+;dgemm_(small_)?kernel[^;]*$`)
	if inKernel == 0 || whole < inKernel*95/100 {
		t.Errorf("%d of %d samples in a kernel are whole: %v", whole, inKernel, stacks)
	}
}
