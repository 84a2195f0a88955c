package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

func hasGreenlet(p testbed.Python) bool { return p.Greenlet }

// checkBeginsInGreenlet wants one frame of the library first, and no eval frame that runs another greenlet's code.
func checkBeginsInGreenlet(t testing.TB, thread *report.Thread) {
	t.Helper()
	inLibrary := func(f report.Frame) bool { return strings.Contains(filepath.Base(f.Module), "greenlet.") }
	if frames := ofKind(thread, report.Native); !inLibrary(frames[0]) || inLibrary(frames[1]) {
		t.Error("the stack does not begin at the greenlet's first frame")
	}
	for i, f := range thread.Frames[:len(thread.Frames)-1] {
		if f.Eval && thread.Frames[i+1].Kind != report.Python {
			t.Errorf("the eval frame at %v runs nothing", f.CFA)
		}
	}
}

// A collector's bound must hold in the other greenlets too, so it is the thread's.
func TestStackBaseInAResumedGreenlet(t *testing.T) {
	onEachPython(t, hasGreenlet, func(t *testing.T, python testbed.Python) {
		_, inside := park(t, scenario(python, "resumed_greenlet"))
		_, outside := park(t, scenario(python, "plain"))
		// Each process has its own addresses, but the same frames below the top.
		want := report.Addr(inside.Top) - (report.Addr(outside.Top) - outside.base())
		if got := pystackx(t, "--stack-base", inside.PID).success(t); got != want.String()+"\n" {
			t.Errorf("printed %q, want %v", got, want)
		}
		mustContain(t, pystackx(t, inside.PID).success(t), "a greenlet begins here")
	})
}

func TestMainGreenletKeepsItsCallers(t *testing.T) {
	onEachPython(t, hasGreenlet, func(t *testing.T, python testbed.Python) {
		_, want := park(t, command(python.Path, fixture("greenlets.py"), "traced"))
		want.check(t, dump(t, want.PID), leeway{})
	})
}

func TestStrippedGreenlet(t *testing.T) {
	onEachPython(t, named("2.7", "3.7", "3.8", "3.12"), func(t *testing.T, python testbed.Python) {
		testbed.Tool(t, "strip")
		dir := t.TempDir()
		shell(t, dir, "cp -r "+python.Prefix+"/lib/python"+python.Name+"/site-packages/greenlet* .; find . -name '*greenlet*.so' | xargs strip")
		c := scenario(python, "resumed_greenlet")
		c.Env = append(c.Env, "PYTHONPATH="+dir)
		_, want := park(t, c)
		first := want.check(t, dump(t, want.PID), leeway{greenlet: true, overwritten: true}).Frames[0]
		if !strings.HasPrefix(first.Module, dir) {
			t.Errorf("%s is not the stripped copy", first.Module)
		}
	})
}

func TestProfileOfGreenlets(t *testing.T) {
	check := func(t *testing.T, python, name string) {
		needAnyProcess(t)
		target := testbed.Start(t, command(python, fixture("greenlets.py"), name))
		target.Expect("READY", nil)
		working := 0
		testbed.Await(t, "enough samples have been taken", func() bool {
			output := filepath.Join(t.TempDir(), "profile.folded")
			r := pystackx(t, "record", "--all-frames", "--rate", 500, "--duration", "100ms", "-o", output, target.PID())
			if r.status != 0 {
				t.Fatal(r.stderr)
			}
			folded, err := os.ReadFile(output)
			testbed.Check(t, err)
			for line := range strings.Lines(string(folded)) {
				if !strings.Contains(line, "genexpr") {
					continue
				}
				working++
				if slices.ContainsFunc([]string{"[gap]", "[stack cut short]", "[Python unknown]", "nested", "builtin_sorted", "_start;"},
					func(wrong string) bool { return strings.Contains(line, wrong) }) || !strings.Contains(line, "task") {
					t.Fatal(line)
				}
			}
			return working >= 5
		})
	}
	onEachPython(t, hasGreenlet, func(t *testing.T, python testbed.Python) { check(t, python.Path, "busy") })
	t.Run("gevent", func(t *testing.T) { check(t, testbed.Program(t, "programs", "python"), "under_gevent") })
}
