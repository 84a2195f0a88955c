package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// supervised puts "pystackx run" and its flags before a command.
func supervised(c *exec.Cmd, flags ...string) *exec.Cmd {
	wrapped := exec.Command(binary, slices.Concat([]string{"run"}, flags, []string{"--", c.Path}, c.Args[1:])...)
	wrapped.Env = c.Env
	wrapped.Dir = c.Dir
	return wrapped
}

func tree(args ...string) *exec.Cmd {
	return command(anyPython().Path, append([]string{fixture("tree.py")}, args...)...)
}

// underShell runs a script in which "$@" is the command.
func underShell(script string, c *exec.Cmd) *exec.Cmd {
	wrapped := exec.Command("sh", append([]string{"-c", "ulimit -c 0; " + script, "sh", c.Path}, c.Args[1:]...)...)
	wrapped.Env = c.Env
	wrapped.Dir = c.Dir
	return wrapped
}

func savedReports(t testing.TB, dir string) (reports []*report.Report) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	for _, path := range paths {
		r := &report.Report{}
		testbed.Check(t, json.Unmarshal([]byte(readFile(t, path)), r))
		reports = append(reports, r)
	}
	return reports
}

func readFile(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	testbed.Check(t, err)
	return string(data)
}

// runAndCollect checks the exit status and the number of reports.
func runAndCollect(t *testing.T, c *exec.Cmd, status, count int, flags ...string) (result, []*report.Report) {
	t.Helper()
	out := t.TempDir()
	r := runCommand(t, supervised(c, append(flags, "--out", out)...))
	reports := savedReports(t, out)
	if r.status != status || len(reports) != count {
		t.Fatalf("exit status %d and %d reports, want %d and %d:\n%s", r.status, len(reports), status, count, r.stderr)
	}
	return r, reports
}

func TestRunGivesTheVerdictOfACore(t *testing.T) {
	t.Parallel()
	for _, c := range crashCases() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			onEachPython(t, func(p testbed.Python) bool {
				return c.name == "null_read" || c.applies == nil && p == anyPython() || c.applies != nil && c.applies(p) && named("3.11", "3.12")(p)
			}, func(t *testing.T, python testbed.Python) {
				r, reports := runAndCollect(t, underShell(`"$@"; true`, crashing(t, python, true, c.name)), 0, 1)
				process := reports[0].Processes[0]
				c.check(t, process)
				if slices.ContainsFunc(process.Threads[0].Frames, func(f report.Frame) bool { return f.SignalFrame }) || r.stdout != "" {
					t.Error("not captured before faulthandler:", describe(process.Threads[0]))
				}
				if c.name == "null_read" && process.Crash.Signature != dump(t, coreOf(t, crashing(t, python, true, c.name))).Crash.Signature {
					t.Error("its core has another signature")
				}
			})
		})
	}
}

func TestRunFollowsTheTree(t *testing.T) {
	t.Parallel()
	library := crashLibrary(t)
	runAndCollect(t, underShell(`"$@"`, tree("multiprocess", library)), 0, 2)
	runAndCollect(t, underShell(`exec "$@"`, tree("exec_from_thread", library)), 128+11, 1)
	runAndCollect(t, underShell(`"$@" & "$@" & "$@" & wait`, tree("crash", library)), 1, 3, "--fail-on-crash")
	runAndCollect(t, underShell(`make -s -f /dev/null --eval "all: ; $*"`, tree("crash", library)), 2, 1)
	_, reports := runAndCollect(t, underShell(`exec "$@"`, crashing(t, anyPython(), true, "overflow_on_thread")), 128+11, 1)
	if crash := reports[0].Processes[0].Crash; crash.Kind != report.StackOverflow || crash.Address == nil {
		t.Errorf("%+v", crash)
	}
}

func TestHandledFaultsAreNoCrash(t *testing.T) {
	many := "1000"
	if inGuest() {
		many = "100"
	}
	if r, _ := runAndCollect(t, tree("survive_faults", crashLibrary(t), many), 0, 0, "--fail-on-crash"); r.stderr != "" {
		t.Error(r.stderr)
	}
	for _, count := range []string{"1", many} {
		c := underShell(`exec "$@"`, tree("survive_faults", crashLibrary(t), count, "then crash"))
		c.Env = append(c.Env, "PYTHONFAULTHANDLER=1")
		_, reports := runAndCollect(t, c, 128+11, 1)
		if crash := reports[0].Processes[0].Crash; crash.Frame.Function != "null_read" || *crash.Address != 0x18 {
			t.Errorf("after %s handled faults: %+v", count, crash)
		}
	}
}

func pytest(t testing.TB, args ...string) *exec.Cmd {
	testbed.FullSuiteOnly(t, "it needs pytest")
	python := pythonNamed(t, "debian").Path
	if exec.Command(python, "-c", "import pytest, xdist").Run() != nil {
		testbed.Missing(t, "python3-pytest-xdist")
	}
	c := command(python, append([]string{"-m", "pytest", "-q", "-p", "no:cacheprovider"}, args...)...)
	c.Dir = filepath.Join(workDir, "suite")
	c.Env = append(c.Env, "CRASHES="+crashLibrary(t), "SECRET=hunter2", "PYTEST_CURRENT_TEST=stale (call)")
	return c
}

func TestPytest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args   []string
		status int
		tests  []string
	}{
		"alone": {nil, 128 + 11, []string{"test_null[0]"}},
		"xdist": {[]string{"-n", "2"}, 1, []string{"test_assert", "test_null[0]", "test_null[3]"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := openDir(t)
			summary := filepath.Join(openDir(t), "summary")
			started := supervised(underShell(`"$@"; exit $?`, pytest(t, append(c.args, "-k", "passes or null or assert")...)), "--out", out)
			started.Env = append(started.Env, "GITHUB_ACTIONS=true", "GITHUB_WORKSPACE="+workDir, "GITHUB_STEP_SUMMARY="+summary)
			r := runCommand(t, unprivileged(started))
			var tests []string
			for _, saved := range savedReports(t, out) {
				crash := saved.Processes[0].Crash
				tests = append(tests, strings.TrimPrefix(crash.Test, "test_suite.py::"))
				if strings.HasPrefix(crash.Worker, "gw") != (name == "xdist") {
					t.Errorf("worker %q", crash.Worker)
				}
			}
			slices.Sort(tests)
			if r.status != c.status || !slices.Equal(tests, c.tests) {
				t.Fatalf("status %d, tests %q\n%s%s", r.status, tests, r.stdout, r.stderr)
			}
			line := markedLine(t, filepath.Join(workDir, "suite", "test_suite.py"), "test_null")
			mustContain(t, r.stderr, `test +test_suite.py::test_null\[0\]`, `\d+ frames of pytest`, fmt.Sprintf(`(?m)^::error file=suite/test_suite.py,line=%d,title=Crash%%3A null`, line))
			paths, _ := filepath.Glob(out + "/*")
			for _, path := range append(paths, summary) {
				if text := readFile(t, path); strings.Contains(text, "hunter2") || !strings.Contains(text, "test_suite.py::test_") {
					t.Errorf("%s has the environment, or lacks the test", path)
				}
			}
			if len(paths) != len(tests)+3 {
				t.Errorf("want the reports and three summaries: %v", paths)
			}
		})
	}
}

func awaitExit(t *testing.T, target *testbed.Target, status int) string {
	t.Helper()
	_ = target.Wait()
	if target.ProcessState.ExitCode() != status {
		t.Errorf("exit status %d, want %d:\n%s", target.ProcessState.ExitCode(), status, target.Errors())
	}
	return target.Errors()
}

func TestHungTestIsNamed(t *testing.T) {
	t.Parallel()
	out := openDir(t)
	target := testbed.Start(t, unprivileged(supervised(pytest(t, "-n", "2", "-k", "hangs"), "--out", out)))
	// Each SIGQUIT dumps, and the run goes on.
	testbed.Await(t, "a dump shows the test in pause", func() bool {
		if testbed.ThreadFile(target.PID(), "comm") != "pystackx\n" || !strings.Contains(testbed.Run(t, "sh", "-c", fmt.Sprintf("cat /proc/%d/task/*/children", target.PID())), " ") {
			return false
		}
		before := strings.Count(target.Errors(), "pystackx: saved")
		testbed.Check(t, target.Process.Signal(syscall.SIGQUIT))
		testbed.Await(t, "the dump is saved", func() bool { return strings.Count(target.Errors(), "pystackx: saved") > before })
		return strings.Contains(target.Errors(), "waiting in pause")
	})
	// A CI system signals the whole group.
	testbed.Check(t, syscall.Kill(-target.PID(), syscall.SIGTERM))
	mustContain(t, awaitExit(t, target, 128+15), `Hang: stuck in test_hangs\n +reason +SIGTERM after .*\n.*\n +test +test_suite.py::test_hangs  \(on gw\d\)`)
	if reports := savedReports(t, out); len(reports[len(reports)-1].Processes) != 3 {
		t.Error("want the controller and both workers")
	}
}

func isGone(pid int) bool {
	state := testbed.StatusField(pid, "State")
	return state == "" || state[0] == 'Z'
}

func TestTimeOuts(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--timeout 2", "--idle-timeout 2s", "--timeout 2s --no-trace"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			needAnyProcess(t)
			target := testbed.Start(t, supervised(underShell(`"$@"; true`, tree("stubborn")), append(strings.Fields(flags), "--kill-after", "500ms")...))
			var pid int
			target.Expect("READY", &pid)
			target.Expect("TERM", nil)
			mustContain(t, awaitExit(t, target, 124), `Hang: stuck in stubborn`, `timed out after 2s`, `Process \d+  sh -c`, `py  stubborn`)
			if !isGone(pid) {
				t.Error("it outlived the run")
			}
		})
	}
	t.Run("output resets the idle time", func(t *testing.T) {
		t.Parallel()
		const talker = "for i in $(seq 40); do echo $i; sleep 0.1; done"
		runCommand(t, supervised(exec.Command("sh", "-c", talker), "--idle-timeout", "2s")).success(t)
	})
	t.Run("also on a pipe that cannot be watched", func(t *testing.T) {
		t.Parallel()
		needRoot(t) // the pipe must be another user's
		const talker = "for i in $(seq 40); do echo $i; sleep 0.1; done"
		runCommand(t, unprivileged(supervised(exec.Command("sh", "-c", talker), "--idle-timeout", "2s"))).success(t)
	})
}

func TestRunDumpsARunningThread(t *testing.T) {
	for _, flag := range []string{"--no-trace=false", "--no-trace"} {
		out := t.TempDir()
		target := testbed.Start(t, supervised(command(anyPython().Path, fixture("busy.py"), "signals"), flag, "--out", out))
		target.Expect("READY", nil)
		testbed.Await(t, "the thread spins", func() bool { return readCounters(t, target).LongestPause > 0 })
		testbed.Check(t, target.Process.Signal(syscall.SIGQUIT))
		testbed.Await(t, "the dump is saved", func() bool { return strings.Contains(target.Errors(), "pystackx: saved") })
		checkShows(t, savedReports(t, out)[0].Processes[0].Threads[1], "run", "spin")
		readCounters(t, target)
	}
}

func TestSIGKILL(t *testing.T) {
	if r, _ := runAndCollect(t, tree("kill_own_child"), 0, 0); r.stderr != "" {
		t.Error("killing one's own child is no news:", r.stderr)
	}
	target := testbed.Start(t, supervised(underShell(`"$@"; exit $?`, tree("wait"))))
	var pid int
	target.Expect("READY", &pid)
	testbed.Check(t, syscall.Kill(pid, syscall.SIGKILL))
	mustContain(t, awaitExit(t, target, 128+9), fmt.Sprintf(`pystackx: process %d \(.*tree.py wait\) was killed by SIGKILL`, pid))
}

func TestWithoutPtrace(t *testing.T) {
	strace := testbed.Tool(t, "strace")
	// Under strace -f, the command is traced before pystackx can ask.
	inner := supervised(tree("crash", crashLibrary(t)))
	refused := underShell(strace+` -f -o /dev/null "$@"; exit $?`, inner)
	if r := runCommand(t, refused); r.status != 128+11 || !strings.Contains(r.stderr, "ptrace is refused") || !strings.Contains(r.stderr, "Crash: SIGSEGV in python") {
		t.Errorf("%+v", r)
	}
	// With both calls refused, as by a seccomp filter, a time-out still reads sleeping threads.
	needAnyProcess(t)
	filtered := underShell(strace+` -f -o /dev/null -e trace=ptrace,process_vm_readv -e inject=ptrace,process_vm_readv:error=EPERM "$@"; exit $?`,
		supervised(tree("stubborn"), "--timeout", "3s", "--kill-after", "10ms"))
	if r := runCommand(t, filtered); r.status != 124 || !strings.Contains(r.stderr, "Hang: stuck in stubborn") {
		t.Errorf("%+v", r)
	}
	if r := runCommand(t, supervised(exec.Command(strace, "-o", "/dev/null", "true"), "--no-trace")); r.status != 0 || strings.Count(r.stderr, "\n") != 1 {
		t.Errorf("%+v", r)
	}
}

func TestOutFolder(t *testing.T) {
	dir := t.TempDir()
	crash := underShell(`exec "$@"`, tree("crash", crashLibrary(t)))
	for range 2 {
		runCommand(t, supervised(crash, "--out", dir+"/new/out"))
	}
	if len(savedReports(t, dir+"/new/out")) != 2 {
		t.Error("the second run has overwritten the first")
	}
	mustContain(t, readFile(t, dir+"/new/out/junit.xml"), `tests="2" failures="2"`)

	runCommand(t, supervised(exec.Command("touch", dir+"/ran"), "--out", "/proc/absent")).refusal(t, 2, "cannot write reports to /proc/absent")
	if _, err := os.Stat(dir + "/ran"); err == nil {
		t.Error("the command was started")
	}
	r := runCommand(t, supervised(underShell(`rm -r `+dir+`/new; exec "$@"`, crash), "--out", dir+"/new"))
	mustContain(t, r.stderr, "Crash: null pointer", "cannot save the report")
	if r.status != 128+11 {
		t.Error("exit status", r.status)
	}
}
