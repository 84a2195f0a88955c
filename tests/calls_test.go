package tests

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/testbed"
)

const wholeWrite = 1 << 20

func callsProgram(t *testing.T, args ...string) *exec.Cmd {
	return exec.Command(program(t, "calls", "cc", "-pthread", "../testdata/calls.c"), args...)
}

// callLog runs the program of fragile calls for as long as during does, and returns its outcomes and all warnings.
func callLog(t *testing.T, c *exec.Cmd, during func(t *testing.T, pid int) (warnings string)) (log []string, warnings string) {
	target := testbed.Start(t, c)
	var pid int
	target.Expect("READY", &pid)
	warnings = during(t, pid)
	testbed.Check(t, target.Input.Close())
	target.Expect("LOG", &log)
	return log, warnings + awaitExit(t, target, 0)
}

// checkCalls wants the outcomes that the program has alone. Where the kernel loses a call's first argument,
// it may only have been cut short, with a warning that names it.
func checkCalls(t *testing.T, alone, log []string, warnings string) {
	argumentLost := onARM64 && strings.Contains(warnings, "does not keep its first argument")
	// A child can be born and end between our last look and a stop, if we lose the processor there. That is warned of
	// as a risk, so only the log says whether harm was done.
	if !argumentLost && strings.Contains(warnings, "ended early") {
		t.Error(warnings)
	}
	for i, line := range log {
		call := regexp.MustCompile(`write|send|recv|splice|getrandom|epoll|sigtimedwait|io_uring`).
			FindString(strings.Replace(line, "datagrams", "recv", 1))
		named := call != "" && regexp.MustCompile(`interrupted in \w*`+call).MatchString(warnings)
		if line != alone[i] && (!argumentLost || !named) {
			t.Errorf("alone: %s\nnow:   %s\n%s", alone[i], line, warnings)
		}
	}
}

// awaitChildren lets a process start that many, each of which comes before one call.
// The deadline is for each step, since the whole takes minutes on a slow machine.
func awaitChildren(t *testing.T, pid, count int) {
	seen := map[string]bool{}
	for len(seen) < count {
		goal := min(len(seen)+1000, count)
		testbed.Await(t, fmt.Sprintf("it has made %d calls", goal), func() bool {
			for _, tid := range threadIDs(pid) {
				for child := range strings.FieldsSeq(testbed.ThreadFile(tid, "children")) {
					seen[child] = true
				}
			}
			return len(seen) >= goal
		})
	}
}

func TestStressCallsEndAsTheyDoAlone(t *testing.T) {
	if _, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, 0, 0); errno != unix.EFAULT {
		testbed.Missing(t, "io_uring")
	}
	alone, _ := callLog(t, callsProgram(t), func(*testing.T, int) string { return "" })
	if len(alone) < 17 || slices.ContainsFunc(alone, func(line string) bool { return strings.Count(line, "[") != 1 }) {
		t.Fatal("alone, each call has one outcome:", strings.Join(alone, "\n"))
	}
	calls, dumps := rounds(800, 20000), rounds(60, 500)
	if inGuest() {
		calls, dumps = 60, 2
	}
	dumping := func(flag string) func(*testing.T, int) string {
		return func(t *testing.T, pid int) (warnings string) {
			for range dumps {
				warnings += strings.Join(dump(t, flag, pid).Warnings, "\n") + "\n"
			}
			return warnings
		}
	}
	waiting := func(t *testing.T, pid int) string {
		awaitChildren(t, pid, calls)
		return ""
	}
	recording := exec.Command(binary, "record", "--rate", "1000", "-o", t.TempDir()+"/p.folded", "--", callsProgram(t).Path)
	for _, c := range []struct {
		name    string
		command *exec.Cmd
		during  func(*testing.T, int) string
	}{
		{"run", supervised(callsProgram(t)), waiting},
		{"record", recording, waiting},
		{"dumps", callsProgram(t), dumping("--stop=false")},
		{"dumps with --stop", callsProgram(t), dumping("--stop")},
	} {
		t.Run(c.name, func(t *testing.T) {
			log, warnings := callLog(t, c.command, c.during)
			checkCalls(t, alone, log, warnings)
		})
	}
}

// Its first thread is nearly always forking, and each child ends before the last thread can be stopped.
func TestChildBornAsAHoldBegins(t *testing.T) {
	needAnyProcess(t)
	const holds = 10
	target := testbed.Start(t, command(pythonNamed(t, "3.12").Path, fixture("forker.py")))
	target.Expect("READY", nil)
	for range holds {
		dump(t, "--stop", target.PID())
	}
	var cut int
	_, _ = target.Input.Write([]byte("\n"))
	target.Expect("CUT", &cut)
	// One still slips through if pystackx has no processor for the child's whole life. See docs/limits.md.
	if t.Logf("%d calls were cut in %d holds", cut, holds); cut > holds/2 {
		t.Fail()
	}
}

// stallWrite returns once the write has been woken by an ignored SIGCHLD, and sleeps again.
func stallWrite(t *testing.T, c *exec.Cmd) (target *testbed.Target, pid int) {
	target = testbed.Start(t, c)
	var ids [2]int
	target.Expect("READY", &ids)
	pid, child := ids[0], ids[1]
	stalled := func() bool {
		return strings.Contains(testbed.ThreadFile(pid, "wchan"), "pipe_write") && testbed.StatusField(pid, "State")[0] == 'S'
	}
	testbed.Await(t, "the pipe is full", stalled)
	if testbed.StatusField(pid, "TracerPid") != "0" {
		before := testbed.StatusField(pid, "voluntary_ctxt_switches")
		testbed.Check(t, syscall.Kill(child, syscall.SIGALRM))
		testbed.Await(t, "it has gone on writing", func() bool {
			return testbed.StatusField(pid, "voluntary_ctxt_switches") != before && stalled()
		})
	}
	return target, pid
}

func writeResult(target *testbed.Target) (result int) {
	target.Expect("RESULT", &result)
	return result
}

func TestContinuedCallOutlivesPystackx(t *testing.T) {
	t.Parallel()
	target, pid := stallWrite(t, supervised(callsProgram(t, "stalled_write")))
	for _, moment := range []string{"while it is traced", "once pystackx has been killed"} {
		thread := threadOf(t, dump(t, pid), pid)
		if names := functions(thread.Frames); thread.Incomplete || !slices.Contains(names, "do_write") {
			t.Error(moment, "its own stack is not shown:", describe(thread))
		}
		_ = target.Process.Kill()
		testbed.Await(t, "it is let go", func() bool { return testbed.StatusField(pid, "TracerPid") == "0" })
	}
	_, _ = target.Input.Write([]byte("\n"))
	if result := writeResult(target); result != wholeWrite {
		t.Errorf("write returned %d", result)
	}
}

func TestHandlerStillCutsAContinuedCall(t *testing.T) {
	t.Parallel()
	var results []int
	for _, c := range []*exec.Cmd{callsProgram(t, "stalled_write"), supervised(callsProgram(t, "stalled_write"))} {
		target, pid := stallWrite(t, c)
		testbed.Check(t, syscall.Tgkill(pid, pid, syscall.SIGUSR1))
		results = append(results, writeResult(target))
	}
	if results[0] != results[1] || results[0] <= 0 || results[0] >= wholeWrite {
		t.Errorf("write returned %d alone, and %d under run", results[0], results[1])
	}
}

func TestSleeperInAFragileCallIsNeverWoken(t *testing.T) {
	t.Parallel()
	target, pid := stallWrite(t, callsProgram(t, "stalled_write"))
	before := testbed.StatusField(pid, "voluntary_ctxt_switches")
	if thread := threadOf(t, dump(t, "--stop", pid), pid); !slices.Contains(functions(thread.Frames), "do_write") {
		t.Error(describe(thread))
	}
	if after := testbed.StatusField(pid, "voluntary_ctxt_switches"); after != before {
		t.Errorf("it went to sleep %s times before the dump, and %s after", before, after)
	}
	_, _ = target.Input.Write([]byte("\n"))
	if result := writeResult(target); result != wholeWrite {
		t.Errorf("write returned %d", result)
	}
}

// A child exits 2.5 s into a wait of 3 s, which would end after 5.5 s if it began afresh.
func TestRunKeepsTheTimeThatRemains(t *testing.T) {
	t.Parallel()
	var outcome [2]int
	testbed.Start(t, supervised(callsProgram(t, "late_signal"))).Expect("RESULT", &outcome)
	if outcome[0] != 0 || outcome[1] < 3000 || outcome[1] >= 5500 {
		t.Errorf("epoll_wait returned %d after %d ms", outcome[0], outcome[1])
	}
}

func TestCallThatCannotBeContinuedIsNamed(t *testing.T) {
	t.Parallel()
	target := testbed.Start(t, supervised(callsProgram(t, "half_a_batch")))
	var pid int
	target.Expect("READY", &pid)
	testbed.AwaitSyscall(t, pid, syscall.SYS_RECVMMSG)
	testbed.Check(t, syscall.Kill(pid, syscall.SIGWINCH))
	if stderr := awaitExit(t, target, 0); !strings.Contains(stderr, fmt.Sprintf("warning: thread %d was interrupted in recvmmsg", pid)) {
		t.Error(stderr)
	}
}
