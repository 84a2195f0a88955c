package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// A stackCase is a scenario of stacks.py.
type stackCase struct {
	args    string
	env     string
	applies func(testbed.Python) bool
	leeway
	// shows are C functions that must appear, in order. method must have found some frame.
	shows  []string
	method report.UnwindMethod
}

func stackCases() []stackCase {
	partial := leeway{partial: true}
	withoutFramePointer := "code"
	inVforkCall := stackCase{args: "parked_by park_in_vfork", shows: []string{"park_in_vfork", "vfork"}}
	if onARM64 {
		// There frames count from sp, and vfork's caller is in the link register of a thread that cannot be stopped.
		withoutFramePointer = "cfi"
		inVforkCall.shows = []string{"vfork"}
		inVforkCall.leeway = leeway{lost: 1}
	}
	return []stackCase{
		{args: "plain", shows: []string{"park", "pause"}},
		{args: "multi_line"},
		{args: "long_function"},
		{args: "callback", shows: []string{"call_back", "call_back", "park"}},
		{args: "specialised_init"},
		{args: "specialised_property"},
		{args: "generator"},
		{args: "throw"},
		{args: "throw_through_yield_from", applies: from(300)},
		{args: "coroutine", applies: from(300)},
		{args: "non_ascii", applies: from(300)},
		{args: "python_thread"},
		{args: "c_thread", shows: []string{"thread_main"}},
		{args: "given_stack"},
		{args: "c_signal_handler", shows: []string{"call_in_handler", "raise", "call_pending"}},
		{args: "python_signal_handler"},
		{args: "recursion"},

		{args: "via through_bare", leeway: partial, shows: []string{"through_bare", "bare"}, method: "code"},
		{args: "via through_framed_dead_end", leeway: partial, shows: []string{"through_framed_dead_end", "framed_dead_end"}, method: "frame-pointer"},
		{args: "via through_bare_dead_end", leeway: leeway{partial: true, lost: 1}, shows: []string{"through_bare_dead_end", "bare_dead_end"}, method: "scan"},
		{args: "via smash_return_address", leeway: leeway{partial: true, lost: 1}, shows: []string{"smash"}},
		{args: "via zero_return_address", leeway: leeway{partial: true, lost: 1}, shows: []string{"smash"}},
		{args: "via smash_frame_pointer", leeway: partial, shows: []string{"smash_frame_pointer", "smash"}, method: report.UnwindMethod(withoutFramePointer)},
		{args: "via call_after_null_call", leeway: partial, shows: []string{"call_after_null_call", "call_pending_on_fault"}, method: "code"},
		{args: "parked_by park_after_alloca", shows: []string{"park_after_alloca", "wait_after_alloca"}},
		inVforkCall,
		{args: "perf_trampoline", applies: from(312), leeway: partial, method: "code"},
		{args: "jit", env: "PYTHON_JIT=1", applies: func(p testbed.Python) bool { return p.JIT }, leeway: partial, method: "code"},

		{args: "eval_hook", applies: from(309), shows: []string{"eval_hook", "eval_hook"}},
		{args: "in_greenlet", applies: hasGreenlet, leeway: leeway{greenlet: true}},
		{args: "resumed_greenlet", applies: hasGreenlet, leeway: leeway{greenlet: true, overwritten: true}},
		{args: "subinterpreter", shows: []string{"in_subinterpreter"}},
		{args: "at_exit"},
		{args: "c_at_exit"},
		{args: "forked_child", shows: []string{"fork", "stay_in_child"}},
		{args: "fork_from_thread"},
	}
}

func (c stackCase) command(python testbed.Python) *exec.Cmd {
	started := scenario(python, strings.Fields(c.args)...)
	started.Env = append(started.Env, strings.Fields(c.env)...)
	return started
}

func (c stackCase) check(t *testing.T, python testbed.Python, want *truth, process *report.Process) {
	t.Helper()
	thread := want.check(t, process, c.leeway)
	if len(process.Warnings) > 0 || process.PythonVersion != python.Release || process.FreeThreaded != python.FreeThreaded {
		t.Errorf("version %q, want %q; warnings %q", process.PythonVersion, python.Release, process.Warnings)
	}
	checkShows(t, thread, c.shows...)
	if c.method != "" && !slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return f.UnwoundBy == c.method }) {
		t.Errorf("no frame was found by %s: %s", c.method, describe(thread))
	}
}

func checkShows(t *testing.T, thread *report.Thread, names ...string) {
	t.Helper()
	rest := functions(thread.Frames)
	for _, name := range names {
		i := slices.Index(rest, name)
		if i < 0 {
			t.Fatalf("%s is missing or out of order: %s", name, describe(thread))
		}
		rest = rest[i+1:]
	}
}

func TestStacks(t *testing.T) {
	t.Parallel()
	for _, c := range stackCases() {
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			onEachPython(t, c.applies, func(t *testing.T, python testbed.Python) {
				_, want := park(t, c.command(python))
				c.check(t, python, want, dump(t, want.PID))
			})
		})
	}
}

// Processes that are read together share what is found in their files, though each has those at other addresses.
func TestStacksTogether(t *testing.T) {
	t.Parallel()
	onEachPython(t, distinct, func(t *testing.T, python testbed.Python) {
		args := []any{"--json"}
		truths := []*truth{}
		for _, p := range []testbed.Python{python, anyPython(), python} {
			for _, name := range []string{"callback", "python_thread", "callback"} {
				_, want := park(t, scenario(p, name))
				args = append(args, want.PID)
				truths = append(truths, want)
			}
		}
		together := pystackx(t, args...).document(t).Processes
		for i, want := range truths {
			thread := want.check(t, together[i], leeway{})
			alone := threadOf(t, dump(t, want.PID), want.TID)
			if thread.Name != alone.Name || !reflect.DeepEqual(thread.Frames, alone.Frames) {
				t.Errorf("together:\n%s\nalone:\n%s", describe(thread), describe(alone))
			}
		}
	})
}

// With --stop all registers are known, which takes other paths through the unwinder and the merge.
func TestStacksWithStop(t *testing.T) {
	t.Parallel()
	for _, c := range stackCases() {
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			applies := func(p testbed.Python) bool {
				return (c.applies == nil || c.applies(p)) && (p == anyPython() || named("3.9", "3.14", "3.15")(p))
			}
			onEachPython(t, applies, func(t *testing.T, python testbed.Python) {
				_, want := park(t, c.command(python))
				c.check(t, python, want, dump(t, "--stop", want.PID))
			})
		})
	}
}

func TestStackBase(t *testing.T) {
	t.Parallel()
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		for name, selector := range map[string][]any{"callback": nil, "python_thread": {"--thread", "worker"}} {
			_, want := park(t, scenario(python, name))
			for flag, expected := range map[string]report.Addr{"--stack-base": want.base(), "--stack-base=top": report.Addr(want.Top)} {
				if got := pystackx(t, append(selector, flag, want.PID)...).success(t); got != fmt.Sprintf("%#x\n", uint64(expected)) {
					t.Errorf("%s of %s printed %q, want %v", flag, name, got, expected)
				}
			}
		}
	})
}

func TestPairingEvidence(t *testing.T) {
	t.Parallel()
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		_, want := park(t, scenario(python, "callback"))
		allowed := []string{"address"}
		if python.Version < 311 {
			allowed = []string{"register", "slot"}
		}
		for _, f := range ofKind(threadOf(t, dump(t, "--stop", want.PID), want.TID), report.Python) {
			if !slices.Contains(allowed, string(f.PairedBy)) {
				t.Errorf("%s is paired by %q, want one of %v", f.Function, f.PairedBy, allowed)
			}
		}
	})
}

func TestStartUp(t *testing.T) {
	t.Parallel()
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		dir := t.TempDir()
		testbed.Check(t, os.WriteFile(filepath.Join(dir, "sitecustomize.py"), []byte("import stacks\nstacks.plain()\n"), 0o644))
		c := command(python.Path, "-c", "pass")
		c.Env = append(c.Env, "PYTHONPATH="+dir+":"+fixture(""))
		_, want := park(t, c)
		want.check(t, dump(t, want.PID), leeway{})
	})
}

func TestFinalization(t *testing.T) {
	t.Parallel()
	needAnyProcess(t)
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		// By then nothing can be imported, so the fixture cannot make its record.
		const source = "import os\nclass C(object):\n def __del__(self, write=os.write, read=os.read):\n  write(1, b'READY\\n'); read(0, 1)\nkept = C()\n"
		target := testbed.Start(t, command(python.Path, "-c", source))
		target.Expect("READY", nil)
		testbed.AwaitSyscall(t, target.PID(), syscall.SYS_READ)
		thread := threadOf(t, dump(t, target.PID()), target.PID())
		if got := ofKind(thread, report.Python); len(got) != 1 || got[0].Function != "__del__" || got[0].Line != 4 || got[0].CFA != thread.StackBase || thread.StackBase == 0 {
			t.Errorf("want only __del__ at line 4: %s", describe(thread))
		}
	})
}

func TestGILAndThreadsWithoutPython(t *testing.T) {
	t.Parallel()
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		target, want := park(t, scenario(python, "gil_contest"))
		waiter := threadOf(t, dump(t, want.PID), "waiter").TID
		_, err := target.Input.Write([]byte("go\n"))
		testbed.Check(t, err)
		var holder, waiting report.GILState
		if !python.FreeThreaded {
			holder = report.Holding
			waiting = report.Waiting
			testbed.AwaitSyscall(t, waiter, syscall.SYS_FUTEX)
		}
		var process *report.Process
		// The waiter wakes every few milliseconds, and may be caught between two naps.
		testbed.Await(t, "the waiter is seen asleep", func() bool {
			process = dump(t, want.PID)
			return threadOf(t, process, waiter).Syscall != ""
		})
		onlyC := threadOf(t, process, "only-c")
		got := []report.GILState{want.check(t, process, leeway{}).GIL, threadOf(t, process, waiter).GIL, onlyC.GIL}
		if !slices.Equal(got, []report.GILState{holder, waiting, ""}) || process.Collecting {
			t.Errorf("the GIL states of holder, waiter and C thread are %q; collecting %v", got, process.Collecting)
		}
		checkShows(t, onlyC, "only_c")
		if len(ofKind(onlyC, report.Python)) > 0 || onlyC.StackBase != 0 || onlyC.StackTop <= onlyC.Frames[0].SP {
			t.Errorf("base %v, top %v: %s", onlyC.StackBase, onlyC.StackTop, describe(onlyC))
		}
	})
}

func TestBorrowedThreadState(t *testing.T) {
	t.Parallel()
	// A debug build refuses to run one.
	onEachPython(t, func(p testbed.Python) bool { return p.Name != "debian-debug" }, func(t *testing.T, python testbed.Python) {
		_, want := park(t, scenario(python, "borrowed_state"))
		testbed.AwaitSyscall(t, want.PID, syscall.SYS_CLOCK_NANOSLEEP, syscall.SYS_PSELECT6, inSelect)
		for _, process := range []*report.Process{dump(t, want.PID), dump(t, "--stop", want.PID)} {
			want.check(t, process, leeway{})
			if main := process.Threads[0]; !slices.Equal(functions(ofKind(main, report.Python)), []string{"<module>", "borrowed_state", "rest"}) || main.Unsure != "" {
				t.Error("the thread that made it has:", describe(main))
			}
		}
	})
}

func TestCollection(t *testing.T) {
	t.Parallel()
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		_, want := park(t, scenario(python, "collecting"))
		process := dump(t, want.PID)
		if thread := want.check(t, process, leeway{}); !process.Collecting || thread.GIL != "" {
			t.Errorf("collecting %v, gil %q", process.Collecting, thread.GIL)
		}
	})
}

func TestMainThreadExited(t *testing.T) {
	t.Parallel()
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		_, want := park(t, scenario(python, "main_thread_exited"))
		testbed.Await(t, "the main thread has exited", func() bool { return strings.HasPrefix(testbed.StatusField(want.PID, "State"), "Z") })
		for _, process := range []*report.Process{dump(t, want.PID), dump(t, "--stop", want.PID)} {
			want.check(t, process, leeway{})
			if main := threadOf(t, process, want.PID); main.State != "exited" || len(main.Frames) > 0 {
				t.Errorf("the main thread is %s: %s", main.State, describe(main))
			}
		}
	})
}

func TestVeryDeepStack(t *testing.T) {
	t.Parallel()
	onEachPython(t, anyOr("3.9"), func(t *testing.T, python testbed.Python) {
		_, want := park(t, scenario(python, "deep", "50000", "100000"))
		if thread := want.check(t, dump(t, want.PID), leeway{}); len(thread.Frames) < 150000 {
			t.Errorf("only %d frames", len(thread.Frames))
		}
		if text := pystackx(t, want.PID).success(t); strings.Count(text, "\n") > 60 || !strings.Contains(text, "repeats 100,000 more times") {
			t.Errorf("not folded:\n%.4000s", text)
		}
	})
}
