package tests

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// rounds is how often a stress test repeats: in full under "make stress", else briefly.
func rounds(brief, full int) int {
	if os.Getenv("PYSTACKX_STRESS") != "" {
		return full
	}
	return brief
}

func stressed(p testbed.Python) bool {
	return p == anyPython() || named("3.9", "3.11", "3.14", "3.14t")(p)
}

// A callGraph is the source of busy.py, whose comments say what each line may call.
type callGraph []string

func readCallGraph(t testing.TB) callGraph {
	source, err := os.ReadFile(fixture("busy.py"))
	testbed.Check(t, err)
	return strings.Split("\n"+string(source), "\n")
}

// definition returns the line on which the function around a line begins.
func (g callGraph) definition(line int) int {
	if strings.Contains(g[line], "@property") {
		return line + 1
	}
	for line > 0 && !strings.HasPrefix(strings.TrimSpace(g[line]), "def ") {
		line--
	}
	return line
}

// impossible says what is wrong with the stack of a thread that runs worker(), if anything is.
func (g callGraph) impossible(thread *report.Thread) string {
	frames := ofKind(thread, report.Python)
	inGraph := func(f report.Frame) bool {
		return filepath.Base(f.File) == "busy.py" && slices.Contains([]string{"worker", "work", "produce", "first", "second", "shared", "__init__", "size"}, f.Function)
	}
	for i, f := range frames {
		switch {
		case f.CFA == 0 || f.CFA > thread.StackBase || i > 0 && f.CFA > frames[i-1].CFA:
			return f.Function + " has no address, or a wrong one"
		case i == 0 && f.Function != "<module>" && f.Function != "_bootstrap" && f.Function != "__bootstrap" && inGraph(f):
			return "the stack begins with " + f.Function
		case !inGraph(f):
			continue
		case f.Line >= len(g) || f.Line > 0 && !strings.Contains(g[g.definition(f.Line)], "def "+f.Function+"("):
			return fmt.Sprintf("line %d is not in %s", f.Line, f.Function)
		}
		caller := frames[i-1]
		if f.Function == "worker" && caller.Function == "run" {
			continue
		}
		if _, callees, _ := strings.Cut(g[min(caller.Line, len(g)-1)], "# calls:"); !slices.Contains(strings.Fields(callees), f.Function) {
			return fmt.Sprintf("%s:%d does not call %s", caller.Function, caller.Line, f.Function)
		}
		if throughC := f.Function == "second" || caller.Function == "second"; throughC && f.CFA == caller.CFA {
			return f.Function + " is called through C, yet shares its caller's address"
		}
	}
	if len(frames) > 0 && (thread.Incomplete || slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return f.Gap })) {
		return "a sound C stack has a gap"
	}
	return ""
}

func TestStressBusyTarget(t *testing.T) {
	graph := readCallGraph(t)
	onEachPython(t, stressed, func(t *testing.T, python testbed.Python) {
		pid := startBusy(t, python, "churn").PID()
		dumps := rounds(100, 2000)
		working := 0
		unsure := 0
		for i := range dumps {
			process := dump(t, fmt.Sprint("--stop=", i%10 == 0), pid)
			holders := 0
			for _, thread := range process.Threads {
				if thread.GIL == report.Holding {
					holders++
				}
				if thread.Unsure != "" {
					unsure++
					t.Log(thread.Unsure)
				}
				if problem := graph.impossible(thread); problem != "" || holders > 1 || len(process.Warnings) > 0 {
					t.Fatalf("dump %d: %s; %d hold the GIL; %q %s", i, problem, holders, process.Warnings, describe(thread))
				}
				if slices.Contains(functions(thread.Frames), "worker") {
					working++
				}
			}
		}
		t.Logf("%d dumps, none failed or impossible; %d stacks of workers; %d marked unsure", dumps, working, unsure)
		if working+unsure < dumps || unsure > dumps/100 {
			t.Error("one thread is always in worker(), and a retry should settle nearly every doubt")
		}
	})
}

func threadIDs(pid int) (tids []int) {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, entry := range entries {
		var tid int
		_, _ = fmt.Sscan(entry.Name(), &tid)
		tids = append(tids, tid)
	}
	return tids
}

// isHeld reports whether a thread is traced or stopped.
func isHeld(tid int) bool {
	return strings.Contains(testbed.StatusField(tid, "State"), "stop") || testbed.StatusField(tid, "TracerPid") != "0"
}

// killInspector starts a dump and kills it after a delay. It reports whether the dump died of that. With freeze, the
// dump is suspended first, which shows whether it was attached to the target when it died.
func killInspector(t *testing.T, flag string, pid int, delay time.Duration, freeze bool) (killed, attached bool) {
	inspector := exec.Command(binary, flag, fmt.Sprint(pid))
	testbed.Check(t, inspector.Start())
	time.Sleep(delay)
	if freeze {
		testbed.Check(t, inspector.Process.Signal(syscall.SIGSTOP))
		testbed.Await(t, "the dump is suspended or over", func() bool {
			var info unix.Siginfo
			err := unix.Waitid(unix.P_PID, inspector.Process.Pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT|unix.WNOHANG, nil)
			return err == nil && info.Signo != 0
		})
		attached = slices.ContainsFunc(threadIDs(pid), isHeld)
	}
	testbed.Check(t, inspector.Process.Kill())
	err := inspector.Wait()
	killed = inspector.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	if err != nil && !killed {
		t.Fatal("the dump failed by itself:", err)
	}
	return killed, killed && attached
}

func TestStressKilledInspector(t *testing.T) {
	for _, flag := range []string{"--stop=false", "--stop"} {
		t.Run(flag, func(t *testing.T) {
			target := startBusy(t, anyPython(), "benchmark", 30, "spinner")
			random := rand.New(rand.NewPCG(1, 2))
			start := time.Now()
			pystackx(t, flag, target.PID()).success(t)
			span := time.Since(start)
			wantKills := rounds(100, 1000)
			wantAttached := rounds(2, 20)
			if testbed.Quick() {
				wantKills = 30
			}
			tries := 0
			kills := 0
			whileAttached := 0
			for ; kills < wantKills || whileAttached < wantAttached; tries++ {
				if tries == 50*wantKills {
					t.Fatalf("of %d kills, only %d landed, and %d on an attached dump", tries, kills, whileAttached)
				}
				delay := time.Duration(random.Int64N(int64(span)))
				killed, attached := killInspector(t, flag, target.PID(), delay, tries%2 == 0 || kills >= wantKills)
				// The span follows the length of a dump, which changes with the machine's load.
				if killed {
					kills++
					span += span / 50
				} else {
					span -= span / 10
				}
				if attached {
					whileAttached++
				}
				for _, tid := range threadIDs(target.PID()) {
					if isHeld(tid) {
						t.Fatalf("thread %d is left stopped or traced:\n%s", tid, testbed.ThreadFile(tid, "status"))
					}
				}
			}
			readCounters(t, target)
			t.Logf("%d of %d kills landed, at least %d on an attached dump; the target was never left stopped",
				kills, tries, whileAttached)
		})
	}
}

// queueSignal is sigqueue(3).
func queueSignal(pid, signal, value int) error {
	const queued = -1 // SI_QUEUE
	info := [32]int32{0: int32(signal), 2: queued, 6: int32(value)}
	if _, _, errno := unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(signal), uintptr(unsafe.Pointer(&info))); errno != 0 {
		return errno
	}
	return nil
}

func TestStressNoSignalIsLost(t *testing.T) {
	target := testbed.Start(t, command(anyPython().Path, fixture("busy.py"), "signals"))
	var signal int
	target.Expect("SIGNAL", &signal)
	target.Expect("READY", nil)
	var dumps atomic.Int64
	var sent atomic.Bool
	finished := make(chan error, 1)
	go func() {
		var err error
		for ; !sent.Load() && err == nil; dumps.Add(1) {
			err = exec.Command(binary, fmt.Sprint("--stop=", dumps.Load()%2 == 0), fmt.Sprint(target.PID())).Run()
		}
		finished <- err
	}()
	total := rounds(20000, 100000)
	sum := 0
	for i := range total {
		// Pacing by dumps keeps the two overlapping on any machine.
		for int64(i/200) > dumps.Load()+1 && len(finished) == 0 {
			time.Sleep(20 * time.Microsecond)
		}
		testbed.Await(t, "the signal queue has room", func() bool { return queueSignal(target.PID(), signal, i%1000) == nil })
		sum += i % 1000
		for start := time.Now(); time.Since(start) < 20*time.Microsecond; {
		}
	}
	sent.Store(true)
	testbed.Check(t, <-finished)
	var got counters
	testbed.Await(t, "every signal has been handled", func() bool {
		got = readCounters(t, target)
		return got.Signals >= total
	})
	if got.Signals != total || got.SignalSum != sum {
		t.Errorf("sent %d signals with values that add up to %d, got %+v", total, sum, got)
	}
	t.Logf("%d signals during %d dumps, none lost", total, dumps.Load())
}

func TestStressFragileCallsAreNotInterrupted(t *testing.T) {
	onEachPython(t, func(p testbed.Python) bool { return p == anyPython() || p.Name == "3.15" }, func(t *testing.T, python testbed.Python) {
		target := startBusy(t, python, "fragile", "epoll", "sigtimedwait", "recv", "busy")
		testbed.Await(t, "three threads are in their calls", func() bool {
			// Ids wrap round, so the threads may be listed in any order.
			inCall := map[string]bool{}
			for _, thread := range dump(t, target.PID()).Threads {
				inCall[thread.Syscall] = true
			}
			return inCall["epoll_wait"] && inCall["rt_sigtimedwait"] && inCall["recvfrom"]
		})
		for range rounds(100, 2000) {
			threads := dump(t, target.PID()).Threads
			if len(threads) != len(threadIDs(target.PID())) {
				t.Fatalf("only %d threads were read", len(threads))
			}
			for _, thread := range threads[1:] {
				if !slices.Contains(functions(thread.Frames), "run") || thread.Incomplete || thread.StackBase == 0 {
					t.Fatal("not a whole stack:", describe(thread))
				}
			}
		}
		if got := readCounters(t, target); got.Interruptions > 0 {
			t.Errorf("%d calls failed with EINTR", got.Interruptions)
		}
	})
}

func TestSleepingThreadsAreNotWoken(t *testing.T) {
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		_, want := park(t, scenario(python, "callback"))
		before := testbed.StatusField(want.TID, "voluntary_ctxt_switches")
		dump(t, want.PID)
		if after := testbed.StatusField(want.TID, "voluntary_ctxt_switches"); after != before || before == "" {
			t.Errorf("it went to sleep %s times before the dump, and %s after", before, after)
		}
		dump(t, "--stop", want.PID)
		if testbed.StatusField(want.TID, "voluntary_ctxt_switches") == before {
			t.Error("--stop did not stop it")
		}
	})
}

func TestStoppedTargetStaysStopped(t *testing.T) {
	graph := readCallGraph(t)
	target := startBusy(t, anyPython(), "steady")
	testbed.Check(t, syscall.Kill(target.PID(), syscall.SIGSTOP))
	allStopped := func() bool {
		return !slices.ContainsFunc(threadIDs(target.PID()), func(tid int) bool { return !strings.HasPrefix(testbed.StatusField(tid, "State"), "T") })
	}
	testbed.Await(t, "it has stopped", allStopped)
	var first string
	for i := range 10 {
		stacks := ""
		for _, thread := range dump(t, fmt.Sprint("--stop=", i%2 == 1), target.PID()).Threads {
			if problem := graph.impossible(thread); problem != "" || thread.State != "stopped" {
				t.Errorf("state %q; %s", thread.State, problem)
			}
			stacks += fmt.Sprint(thread.Frames[len(thread.Frames)-1].PC)
		}
		testbed.Await(t, "it is stopped again", allStopped)
		first = cmp.Or(first, stacks)
		if stacks != first || !strings.Contains(stacks, "0x") {
			t.Fatal("it has run, or was not read:", first, stacks)
		}
	}
	testbed.Check(t, syscall.Kill(target.PID(), syscall.SIGCONT))
	readCounters(t, target)
}
