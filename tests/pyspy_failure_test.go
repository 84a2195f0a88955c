package tests

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/testbed"
)

// This interpreter says that it is 3.99, in the table of offsets that 3.13 and later publish.
const claimFutureVersion = `import ctypes, os
runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
ctypes.c_uint64.from_address(runtime + 8).value = 0x036300f0
os.write(1, b"READY\n")
os.read(0, 1)`

func startReady(t *testing.T, program string, args ...string) int {
	target := testbed.Start(t, command(program, args...))
	target.Expect("READY", nil)
	return target.PID()
}

func startZombie(t *testing.T) int {
	c := exec.Command("true")
	testbed.Check(t, c.Start())
	t.Cleanup(func() { _ = c.Wait() })
	testbed.Await(t, "it has exited", func() bool { return !procfs.Alive(c.Process.Pid) })
	return c.Process.Pid
}

// mustFailAsPySpy expects status 1, a reason, and neither output nor a file.
func mustFailAsPySpy(t *testing.T, reason string, args ...any) {
	t.Helper()
	c := command(linkAsPySpy(t), words(args)...)
	c.Dir = t.TempDir()
	r := runCommand(t, c)
	files, err := os.ReadDir(c.Dir)
	testbed.Check(t, err)
	printedResult := r.stdout != "" && !strings.HasPrefix(r.stdout, "py-spy> Sampling")
	if r.status != 1 || !strings.Contains(r.stderr, reason) || printedResult || len(files) > 0 {
		t.Errorf("%v: %+v, with the files %v; want status 1 and %q", args, r, files, reason)
	}
}

func TestPySpyFailsWithoutAnInterpreterThatItCanRead(t *testing.T) {
	t.Parallel()
	needAnyProcess(t)
	for reason, start := range map[string]func(*testing.T) int{
		"no Python interpreter": func(t *testing.T) int { return startReady(t, "sh", "-c", "echo READY; read line") },
		"3.99.0 is newer":       func(t *testing.T) int { return startReady(t, pythonNamed(t, "3.13").Path, "-c", claimFutureVersion) },
		"has exited":            startZombie,
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			pid := start(t)
			mustFailAsPySpy(t, reason, "dump", "-p", pid)
			mustFailAsPySpy(t, reason, "dump", "--json", "--native", "--subprocesses", "-p", pid)
			mustFailAsPySpy(t, reason, "record", "--native", "--idle", "-f", "raw", "-o", "profile", "-p", pid)
			mustFailAsPySpy(t, reason, "top", "-p", pid)
		})
	}
	mustFailAsPySpy(t, "the command ended", "record", "-f", "speedscope", "--", "true")
}

func TestPySpyDrawsNoFlameGraphOfNothing(t *testing.T) {
	t.Parallel()
	pid := startAsleep(t, anyPython())
	mustFailAsPySpy(t, "--idle counts sleeping threads", "record", "--nonblocking", "-d", "0.1", "-p", pid)
	// py-spy does write its other formats for an idle program.
	printedBy(t, linkAsPySpy(t), "record", "--nonblocking", "-d", "0.1", "-p", pid, "-f", "speedscope", "-o", t.TempDir()+"/profile")
}

func TestPySpyFindsPythonBehindAScript(t *testing.T) {
	t.Parallel()
	const busy = "import time\nwhile time.process_time() < 0.3: pass"
	for script, flag := range map[string]string{`sleep 0.1; exec "$@"`: "--function", `"$@"; :`: "--subprocesses"} {
		out := t.TempDir() + "/stacks"
		printedBy(t, linkAsPySpy(t), "record", flag, "-f", "raw", "-o", out, "--", "sh", "-c", script, "sh", anyPython().Path, "-c", busy)
		mustContain(t, readFile(t, out), `<module> \(<string>:\d+\)`)
	}
}
