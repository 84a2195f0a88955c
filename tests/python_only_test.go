package tests

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

func TestPythonOnlyNeverCallsPtrace(t *testing.T) {
	t.Parallel()
	pid := startWork(t, anyPython(), "three_ways").PID()
	strace := testbed.Tool(t, "strace")
	traced := func(args ...any) (printed string, calls int) {
		log := t.TempDir() + "/calls"
		r := runCommand(t, command(strace, words(append([]any{"-f", "--seccomp-bpf", "-e", "trace=ptrace", "-o", log, binary}, append(args, pid)...))...))
		if r.status != 0 {
			t.Fatal(args, r.stderr)
		}
		return r.stdout, strings.Count(readFile(t, log), "ptrace(")
	}
	if _, calls := traced(); calls == 0 {
		t.Fatal("a plain dump of a running thread should stop it")
	}
	for _, args := range []string{
		"--python-only", "--python-only --tree --tasks --locals", "--python-only --watch 100ms", "dump --nonblocking -p",
		"record --python-only --tasks -d 300ms", "top --python-only -d 600ms",
	} {
		var flags []any
		for flag := range strings.FieldsSeq(args) {
			flags = append(flags, flag)
		}
		testbed.Await(t, args+" has seen the running thread", func() bool {
			printed, calls := traced(flags...)
			if calls > 0 || regexp.MustCompile(`(?m) C +\S`).MatchString(printed) {
				t.Fatalf("%s: %d calls of ptrace\n%s", args, calls, printed)
			}
			return strings.Contains(printed, "without_gil")
		})
	}
	pystackx(t, "--python-only", "--stop", pid).refusal(t, 2, "stops nothing")
	pystackx(t, "--python-only", "--stack-base", pid).refusal(t, 2, "needs the C frames")
}

func TestPythonOnlyHasTheFixturesFrames(t *testing.T) {
	t.Parallel()
	onEachPython(t, distinct, func(t *testing.T, python testbed.Python) {
		pid := startWork(t, python, "three_ways").PID()
		want := map[string]string{"MainThread": "three_ways", "sleeper": "run sleeper", "without_gil": "run without_gil", "with_gil": "run with_gil burn"}
		testbed.Await(t, "each thread is in its place", func() bool {
			process := dump(t, "--python-only", pid)
			for name, end := range want {
				thread := threadOf(t, process, name)
				if len(ofKind(thread, report.Native)) > 0 {
					t.Fatal(describe(thread))
				}
				if !strings.HasSuffix(strings.Join(functions(thread.Frames), " "), end) {
					return false
				}
			}
			return true
		})
	})
}

func TestPythonOnlyFindsADeadlock(t *testing.T) {
	t.Parallel()
	target := testbed.Start(t, profiled(anyPython().Path, "then_deadlock"))
	target.Expect("READY", nil)
	_, _ = fmt.Fprintln(target.Input)
	awaitScreen(t, []any{"--python-only", target.PID()}, `^Deadlock`, `take +\S*profiled.py`)
}

// framesOfFolded gives them falling addresses, as a profile has none to check.
func framesOfFolded(stack string) *report.Thread {
	thread := &report.Thread{StackBase: 1 << 20}
	for i, label := range strings.Split(strings.TrimSuffix(stack, ";[Python unknown]"), ";") {
		name, place, _ := strings.Cut(strings.TrimSuffix(label, ")"), " (")
		file, number, _ := strings.Cut(place, ":")
		line, _ := strconv.Atoi(number)
		site := &report.Site{Kind: report.Python, Function: name[strings.LastIndexByte(name, '.')+1:], File: file, Line: line}
		thread.Frames = append(thread.Frames, report.Frame{Site: site, CFA: report.Addr(1<<20 - i)})
	}
	return thread
}

// The target's calls last for a tenth of a microsecond, so nearly every copy of its frames is torn.
func TestStressPythonOnlyShowsNoTornStack(t *testing.T) {
	graph := readCallGraph(t)
	onEachPython(t, func(p testbed.Python) bool { return stressed(p) || named("2.7", "3.10", "3.15")(p) }, func(t *testing.T, python testbed.Python) {
		pid := startBusy(t, python, "steady").PID()
		samples := 0
		for want := rounds(2000, 200000); samples < want; {
			stacks, _ := recorded(t, "--python-only", "--rate", 100000, "--duration", "300ms", pid)
			for stack := range stacks {
				if problem := graph.impossible(framesOfFolded(stack)); problem != "" {
					t.Fatal(problem, ": ", stack)
				}
			}
			samples += stacks.count(`;worker \(`)
			if inGuest() {
				want = 200
			}
		}
		for range rounds(20, 500) {
			for _, thread := range dump(t, "--python-only", pid).Threads {
				for i := range thread.Frames {
					thread.Frames[i].CFA = report.Addr(1<<20 - i)
					thread.StackBase = 1 << 20
				}
				if problem := graph.impossible(thread); problem != "" {
					t.Fatal(problem, describe(thread))
				}
				if thread.Name != "MainThread" && thread.Unsure == "" && !slices.Contains(functions(thread.Frames), "worker") {
					t.Fatal("frames are missing, unmarked: ", describe(thread))
				}
			}
		}
		t.Log(samples, "samples, none impossible")
	})
}

func TestPythonOnlyFindsBothPaths(t *testing.T) {
	t.Parallel()
	onEachPython(t, distinct, func(t *testing.T, python testbed.Python) {
		stacks := recordEnough(t, 500, "--python-only", startWork(t, python, "split").PID())
		heavy := stacks.count(`;heavy \([^;]*;heavy_callback \([^;]*;burn \(`)
		light := stacks.count(`;light \([^;]*;light_callback \([^;]*;burn \(`)
		if heavy < light || light == 0 || heavy+light < stacks.count("")*8/10 || stacks.count(`heavy.*light|light.*heavy|_in_c`) > 0 {
			t.Error(stacks)
		}
	})
}
