package tests

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

func place(python testbed.Python, name string) *exec.Cmd {
	return command(python.Path, fixture("places.py"), name)
}

// checkServer wants all the Python frames of places.py's serve.
func checkServer(t *testing.T, process *report.Process) {
	t.Helper()
	for name, innermost := range map[string]string{"MainThread": "spin", "wait_for_events": "wait_for_events", "wait_for_lock": "wait"} {
		thread := threadOf(t, process, name)
		names := functions(ofKind(thread, report.Python))
		if len(names) < 3 || names[len(names)-1] != innermost || names[0] != "<module>" && names[0] != "_bootstrap" {
			t.Error(name, describe(thread))
		}
	}
	if main := threadOf(t, process, "MainThread"); main.Incomplete || main.StackBase == 0 || main.StackTop == 0 {
		t.Error("a running thread has its C frames and bounds too:", describe(main))
	}
}

func TestUnderGVisor(t *testing.T) {
	t.Parallel()
	needRoot(t)
	dir := openDir(t)
	python := pythonNamed(t, "debian").Path
	// What the sandbox writes to files stays inside it, so all comes out through a pipe.
	script := fmt.Sprintf(`px=%s py="%s %s"; exec 2>&1
		$px run -- $py write_while_a_child_exits
		$px run --json -- %[2]s -c 'import os; os.abort()' 2>&1 | sed 's/^{/CRASH{/'
		$px run --timeout 2s -- $py serve 2>&1 | grep -c 'py  *spin' | sed 's/^/HANG/'
		$py serve | { read _ pid
			until $px $pid 2>&1 | grep -q 'py  *spin'; do :; done
			echo DUMP $($px --json $pid); echo STOP $($px --stop --json $pid)
			$px record --duration 1s -o /tmp/p.folded $pid; echo SAMPLES $(grep -c ';spin ' /tmp/p.folded)
			kill $pid; }`, binary, python, fixture("places.py"))
	target := testbed.Start(t, command("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
		testbed.Tool(t, "runsc"), "--root", dir, "--network=none", "--ignore-cgroups", "do", "sh", "-c", script))
	var written, hangs, samples int
	var crash report.Report
	target.Expect("WROTE", &written)
	target.Expect("CRASH", &crash)
	target.Expect("HANG", &hangs)
	for _, tag := range []string{"DUMP", "STOP"} {
		var dumped report.Report
		target.Expect(tag, &dumped)
		checkServer(t, dumped.Processes[0])
	}
	target.Expect("SAMPLES", &samples)
	crashed := crash.Processes[0]
	if written != wholeWrite || hangs == 0 || samples == 0 || len(crashed.Threads) != 1 || crashed.Crash.Signal != "SIGABRT" {
		t.Errorf("wrote %d; %d spinning at the time-out; %d stacks sampled; %+v", written, hangs, samples, crashed)
	}
}

func TestWithPtraceCapabilityAlone(t *testing.T) {
	needRoot(t)
	c := place(pythonNamed(t, "debian"), "serve")
	c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	target := testbed.Start(t, c)
	target.Expect("READY", nil)
	limited := func(args ...any) result {
		flags := []any{"--bounding-set=-all,+sys_ptrace", "--inh-caps=-all", binary}
		return runCommand(t, exec.Command("setpriv", words(append(flags, args...))...))
	}
	var poller int
	testbed.Await(t, "all three are in their places", func() bool {
		process := dump(t, target.PID())
		thread := threadOf(t, process, "wait_for_events")
		poller = thread.TID
		return strings.HasPrefix(thread.Syscall, "epoll") && slices.Contains(functions(process.Threads[0].Frames), "spin") &&
			slices.Contains(functions(threadOf(t, process, "wait_for_lock").Frames), "wait")
	})
	before := testbed.StatusField(poller, "voluntary_ctxt_switches")
	for _, flag := range []string{"--stop=false", "--stop"} {
		process := limited("--json", flag, target.PID()).process(t)
		checkServer(t, process)
		if thread := threadOf(t, process, "wait_for_lock"); thread.StackBase == 0 {
			t.Error("a stop cannot harm this one:", describe(thread))
		}
		if !strings.Contains(strings.Join(process.Warnings, "\n"), "CAP_DAC_READ_SEARCH") {
			t.Error(process.Warnings)
		}
	}
	out := t.TempDir() + "/p.folded"
	r := limited("record", "--idle", "--duration", "500ms", "-o", out, target.PID())
	if stacks := readFolded(t, out); stacks.count(";spin ") == 0 || stacks.count("wait_for_events") == 0 {
		t.Error(r.stderr, stacks)
	}
	if after := testbed.StatusField(poller, "voluntary_ctxt_switches"); after != before {
		t.Errorf("the thread in epoll_wait went to sleep %s times before, and %s after", before, after)
	}
}

func TestRecordHasMoreThreadsThanDescriptors(t *testing.T) {
	needAnyProcess(t)
	target := testbed.Start(t, place(anyPython(), "crowd"))
	out := t.TempDir() + "/p.folded"
	target.Expect("READY", nil)
	r := runCommand(t, underShell(`ulimit -n 64; exec "$@"`,
		exec.Command(binary, "record", "--idle", "--threads", "--duration", "500ms", "-o", out, fmt.Sprint(target.PID()))))
	threads := map[string]bool{}
	stacks := readFolded(t, out)
	for stack := range stacks {
		root, _, _ := strings.Cut(stack, ";")
		threads[root] = true
	}
	if len(threads) != 152 || stacks.count(";spin ") == 0 {
		t.Errorf("%d of 152 threads were sampled: %s", len(threads), r.stderr)
	}
}

func TestEmptyProfileSaysWhy(t *testing.T) {
	t.Parallel()
	needAnyProcess(t)
	target := testbed.Start(t, place(anyPython(), "idle"))
	target.Expect("READY", nil)
	testbed.AwaitSyscall(t, target.PID(), inEpoll)
	for flag, hint := range map[string]string{"--gil=false": "running; --idle", "--gil": "holding the GIL", "--rate=1": "higher --rate", "--idle": ""} {
		_, stderr := recorded(t, flag, "--duration", "200ms", target.PID())
		if strings.Contains(stderr, "the profile is empty") != (hint != "") || !strings.Contains(stderr, hint) {
			t.Error(flag, stderr)
		}
	}
}

func TestQuitInAnotherTerminalArrives(t *testing.T) {
	t.Parallel()
	var signal syscall.Signal
	target := testbed.Start(t, underShell(`exec "$@"`, supervised(place(anyPython(), "quit_in_own_terminal"))))
	target.Expect("SIGNAL", &signal)
	if signal != syscall.SIGQUIT {
		t.Error("the child ended with signal", int(signal))
	}
}

func TestKilledRunLosesNoHeldSignal(t *testing.T) {
	t.Parallel()
	for landed := false; !landed; {
		target := testbed.Start(t, supervised(place(anyPython(), "idle")))
		var pid int
		target.Expect("READY", &pid)
		testbed.Check(t, syscall.Kill(pid, syscall.SIGTERM))
		held := func() bool { return strings.HasPrefix(testbed.StatusField(pid, "State"), "t") }
		// It is held for a tenth of a second. On a busy machine that may be missed, and is tried again.
		testbed.Await(t, "the signal is held", func() bool { return held() || isGone(pid) })
		for looks := 0; looks < 200 && held(); looks++ {
		}
		testbed.Check(t, target.Process.Signal(syscall.SIGSTOP))
		testbed.Await(t, "pystackx stands still", func() bool {
			return strings.HasPrefix(testbed.StatusField(target.PID(), "State"), "T") || isGone(target.PID())
		})
		landed = held()
		_ = target.Process.Kill()
		testbed.Await(t, "the command has had its SIGTERM", func() bool { return isGone(pid) })
	}
}
