package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// refusal checks for one message on standard error, and nothing else.
func (r result) refusal(t *testing.T, status int, phrases ...string) {
	t.Helper()
	ok := r.status == status && r.stdout == "" && strings.Count(r.stderr, "\n") == 1 && strings.HasPrefix(r.stderr, "pystackx: ")
	for _, phrase := range phrases {
		ok = ok && strings.Contains(r.stderr, phrase)
	}
	if !ok {
		t.Errorf("want status %d and %q, got %+v", status, phrases, r)
	}
}

func mustContain(t testing.TB, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no match for %q in:\n%s", pattern, text)
		}
	}
}

func TestWrongCalls(t *testing.T) {
	t.Parallel()
	for args, phrase := range map[string]string{
		"":                       "which process",
		"0":                      "not a process id",
		"99999999999":            "not a process id",
		"--bogus 1":              "unknown flag",
		"--format yaml 1":        "--format is",
		"--json --format text 1": "contradicts",
		"--stack-base top 1":     "--stack-base=top",
		"--stack-base=middle 1":  "eval or top",
		"--stack-base 1 2":       "one process",
		"--stack-base --json 1":  "only an address",
	} {
		runCommand(t, exec.Command(binary, strings.Fields(args)...)).refusal(t, 2, phrase, "--help")
	}
}

func TestHelpVersionAndCompletions(t *testing.T) {
	t.Parallel()
	mustContain(t, pystackx(t, "--help").success(t), "Examples:", "--stack-base", "--all-frames")
	mustContain(t, pystackx(t, "--version").success(t), `^pystackx version \d+\.\d+\.\d+\n$`)
	for _, name := range []string{"bash", "zsh", "fish"} {
		mustContain(t, pystackx(t, "completion", name).success(t), "__complete")
	}
	_, want := park(t, scenario(anyPython(), "plain"))
	mustContain(t, pystackx(t, "__complete", "").stdout, fmt.Sprintf(`(?m)^%d\t`, want.PID))
}

func TestUnfitProcesses(t *testing.T) {
	t.Parallel()
	t.Run("missing", func(t *testing.T) {
		pystackx(t, 1<<22+1).refusal(t, 1, "no such process") // above the kernel's highest id
	})
	t.Run("zombie", func(t *testing.T) {
		pid := testbed.Start(t, exec.Command("true")).PID()
		testbed.Await(t, "it has exited", func() bool { return strings.HasPrefix(testbed.StatusField(pid, "State"), "Z") })
		pystackx(t, pid).refusal(t, 1, "zombie", fmt.Sprint(os.Getpid()))
	})
	t.Run("kernel thread", func(t *testing.T) {
		// This is refused from its stat file alone.
		if testbed.ThreadFile(2, "comm") != "kthreadd\n" {
			testbed.Missing(t, "the host's pid namespace")
		}
		pystackx(t, 2).refusal(t, 1, "kernel thread")
	})
	t.Run("32-bit", func(t *testing.T) {
		needAnyProcess(t)
		dir := t.TempDir()
		shell(t, dir, `echo '.globl _start; _start: mov $29,%eax; int $0x80' | as --32 -o p.o; ld -m elf_i386 -o p p.o`)
		const inPauseOfI386 = 29
		pid := testbed.Start(t, exec.Command(dir+"/p")).PID()
		testbed.AwaitSyscall(t, pid, inPauseOfI386)
		pystackx(t, pid).refusal(t, 1, "32-bit")
	})
	t.Run("thread", func(t *testing.T) {
		_, want := park(t, scenario(anyPython(), "python_thread"))
		pystackx(t, want.TID).refusal(t, 1, fmt.Sprintf("--thread %d %d", want.TID, want.PID))
		pystackx(t, "--thread", "absent", want.PID).refusal(t, 1, `no thread "absent"`, `"worker"`)
	})
	t.Run("no eval frame", func(t *testing.T) {
		_, want := park(t, scenario(anyPython(), "c_at_exit"))
		pystackx(t, "--stack-base", want.PID).refusal(t, 1, "no eval frame", "--stack-base=top")
	})
}

func TestRefusedPermission(t *testing.T) {
	t.Parallel()
	needRoot(t)
	python := pythonNamed(t, "debian")
	_, roots := park(t, scenario(python, "plain"))
	_, nobodys := park(t, unprivileged(scenario(python, "plain")))
	_, undumpable := park(t, unprivileged(scenario(python, "not_dumpable")))
	asNobody := func(pid int) result { return runCommand(t, unprivileged(exec.Command(binary, fmt.Sprint(pid)))) }
	asNobody(roots.PID).refusal(t, 1, "another user", "sudo")
	asNobody(undumpable.PID).refusal(t, 1, "not dumpable", "sudo")
	for _, pid := range []int{roots.PID, nobodys.PID} {
		runCommand(t, exec.Command("setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace", binary, fmt.Sprint(pid))).refusal(t, 1, "CAP_SYS_PTRACE", "--cap-add")
	}
	runCommand(t, exec.Command("unshare", "--pid", "--fork", binary, fmt.Sprint(roots.PID))).refusal(t, 1, "another pid namespace")
}

func TestProcessWithoutPython(t *testing.T) {
	t.Parallel()
	needAnyProcess(t)
	target, want := park(t, command("sh", "-c", anyPython().Path+" "+fixture("stacks.py")+" plain; true"))
	testbed.AwaitSyscall(t, target.PID(), syscall.SYS_WAIT4)
	process := dump(t, target.PID())
	if thread := process.Threads[0]; process.PythonVersion != "" || thread.Incomplete || len(thread.Frames) < 3 {
		t.Error(describe(thread))
	}
	mustContain(t, fmt.Sprint(process.Warnings), "no Python interpreter", fmt.Sprintf(`Python: %d \(python`, want.PID))
	pystackx(t, "--stack-base", target.PID()).refusal(t, 1, "runs no Python")
}

func TestSeveralProcesses(t *testing.T) {
	t.Parallel()
	_, first := park(t, scenario(anyPython(), "plain"))
	_, second := park(t, scenario(anyPython(), "callback"))
	var document report.Report
	testbed.Check(t, json.Unmarshal([]byte(pystackx(t, "--json", first.PID, 1<<22+1, second.PID).success(t)), &document))
	if len(document.Processes) != 2 || len(document.Warnings) != 1 {
		t.Fatalf("%+v", document)
	}
	first.check(t, document.Processes[0], leeway{})
	second.check(t, document.Processes[1], leeway{})
}

func TestText(t *testing.T) {
	t.Parallel()
	target := testbed.Start(t, scenario(anyPython(), "pool", "12"))
	parked := map[string]*truth{}
	for range 12 {
		want := awaitParked(t, target)
		parked[want.Name] = want
	}
	awaitAsleep(t, target.PID())
	text := pystackx(t, target.PID()).success(t)
	mustContain(t, text, `12 threads "pool-0" … "pool-11"  waiting in pause`, `C   call_back +callers.c:\d+  \(truth.so\)`, `\n +truth.park\(\)  # the source line of leaf\n`)
	frames := threadOf(t, dump(t, target.PID()), "pool-7").Frames
	eval := frames[slices.IndexFunc(frames, func(f report.Frame) bool { return f.Eval })]
	if !isStripped(t, eval.Module) {
		mustContain(t, text, `C   builtin_sorted|C   list_sort`)
	}
	if strings.Contains(text, "_PyEval_") || strings.Contains(text, "start_thread") || strings.Contains(text, "\x1b") {
		t.Errorf("plumbing or colour in:\n%s", text)
	}
	want := parked["pool-7"]
	leaf := want.Python[len(want.Python)-1]
	mustContain(t, pystackx(t, "--thread", "pool-7", target.PID()).success(t),
		fmt.Sprintf(`Thread %d "pool-7"  waiting in pause  stack base %v`, want.TID, want.base()),
		fmt.Sprintf(`%#x  py  leaf +\S*stacks.py:%d\n`, leaf.CFA, leaf.Line))
	if all := pystackx(t, "--all-frames", target.PID()).success(t); strings.Count(all, "py  leaf") != 12 || !strings.Contains(all, "_PyEval_EvalFrameDefault") {
		t.Errorf("--all-frames hides something:\n%s", all)
	}
}

func TestTextMarksAGap(t *testing.T) {
	t.Parallel()
	_, want := park(t, scenario(anyPython(), "via", "smash_return_address"))
	mustContain(t, pystackx(t, want.PID).success(t), `(?s)py  through .*gap: C frames may be missing here.*C   smash `)
}

// openTerminal returns the two ends of a terminal that never answers a query.
func openTerminal(t *testing.T, columns int) (screen, terminal *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	testbed.Check(t, err)
	t.Cleanup(func() { _ = screen.Close() })
	testbed.Check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	testbed.Check(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	testbed.Check(t, err)
	testbed.Check(t, unix.IoctlSetWinsize(int(screen.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: uint16(columns)}))
	return screen, terminal
}

func onTerminal(t *testing.T, env string, args ...any) string {
	screen, terminal := openTerminal(t, 80)
	c := exec.Command(binary, words(args)...)
	c.Stdin = terminal
	c.Stdout = terminal
	c.Stderr = terminal
	c.Env = []string{"TERM=xterm-256color", env}
	testbed.Check(t, c.Start())
	_ = terminal.Close()
	shown, _ := io.ReadAll(screen) // ends with EIO
	testbed.Check(t, c.Wait())
	return strings.ReplaceAll(string(shown), "\r\n", "\n")
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	_, want := park(t, scenario(anyPython(), "callback"))
	saved := t.TempDir() + "/report.json" // two dumps would differ in their times
	testbed.Check(t, os.WriteFile(saved, []byte(pystackx(t, "--json", want.PID).success(t)), 0o644))
	coloured := onTerminal(t, "A=", "show", saved)
	plain := onTerminal(t, "NO_COLOR=1", "show", saved)
	if stripped := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(coloured, ""); stripped != plain || coloured == plain {
		t.Errorf("colour should be the only difference:\n%q\n%q", coloured, plain)
	}
	for line := range strings.Lines(plain) {
		if utf8.RuneCountInString(line) > 81 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestOutputFailures(t *testing.T) {
	t.Parallel()
	_, want := park(t, scenario(anyPython(), "plain"))
	reader, closedPipe, err := os.Pipe()
	testbed.Check(t, err)
	_ = reader.Close()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	testbed.Check(t, err)
	for out, expected := range map[*os.File]string{closedPipe: "", full: syscall.ENOSPC.Error()} {
		var stderr strings.Builder
		c := exec.Command(binary, fmt.Sprint(want.PID))
		c.Stdout = out
		c.Stderr = &stderr
		if err := c.Run(); (err != nil) != (expected != "") || !strings.Contains(stderr.String(), expected) || expected == "" && stderr.Len() > 0 {
			t.Errorf("%s: %v, %q", out.Name(), err, &stderr)
		}
		_ = out.Close()
	}
}
