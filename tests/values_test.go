package tests

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// parkedAndDumped gives a fixture's own account, its pid, and a function that ends it with a core.
func parkedAndDumped(t *testing.T, python, script, scenario, tag string, account any) (pid int, core func() string) {
	target := testbed.Start(t, dumpingCore(t, command(python, fixture(script), scenario)))
	target.Expect(tag, account)
	want := awaitParked(t, target)
	return want.PID, func() string {
		testbed.Check(t, syscall.Tgkill(want.PID, want.TID, syscall.SIGQUIT))
		_ = target.Wait()
		return coreIn(t, target.Dir)
	}
}

func innermostLocals(process *report.Process) (values map[string]string, arguments []string) {
	frames := ofKind(process.Threads[0], report.Python)
	values = map[string]string{}
	for _, local := range frames[len(frames)-1].Locals {
		values[local.Name] = local.Value
		if local.Argument {
			arguments = append(arguments, local.Name)
		}
	}
	return values, arguments
}

func TestLocals(t *testing.T) {
	t.Parallel()
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		var want map[string]string
		pid, core := parkedAndDumped(t, python.Path, "values.py", "outer", "VALUES", &want)
		check := func(source any) {
			got, arguments := innermostLocals(dump(t, "--locals-length", 10000, "--locals-depth", 6, source))
			if !regexp.MustCompile(`^\[<unreadable at 0x\w+>, 'spared'\]$`).MatchString(got["damaged"]) {
				t.Errorf("damaged is %s", got["damaged"])
			}
			for name, value := range want {
				if got[name] != value && name != "damaged" {
					t.Errorf("%v: %s is %.300s, want %.300s", source, name, got[name], value)
				}
			}
			if _, shown := got["unbound"]; shown || fmt.Sprint(arguments) != "[first captured rest options]" {
				t.Errorf("arguments %v; unbound is shown: %v", arguments, shown)
			}
		}
		check(pid)
		bounded, _ := innermostLocals(dump(t, "--locals", pid))
		if bounded["deep"] != "[[[[...]]]]" || !strings.HasSuffix(bounded["wide"], ", ...]") || len(bounded["wide"]) > 320 || len(bounded["long_text"]) != 305 {
			t.Errorf("not bounded: %s %s %s", bounded["deep"], bounded["wide"], bounded["long_text"])
		}
		if none, _ := innermostLocals(dump(t, pid)); len(none) > 0 {
			t.Error("locals were not asked for")
		}
		mustContain(t, pystackx(t, "--locals", pid).success(t), `arg captured = 'cell'\n`, `var shared = \['from', 'outside'\]\n`)
		check(core())
	})
}

func TestSparseTablesAndLongInts(t *testing.T) {
	t.Parallel()
	onEachPython(t, distinct, func(t *testing.T, python testbed.Python) {
		var want map[string]string
		pid, _ := parkedAndDumped(t, python.Path, "values.py", "sparse", "VALUES", &want)
		got, _ := innermostLocals(dump(t, "--locals", pid))
		stopped, _ := innermostLocals(dump(t, "--stop", "--locals", pid))
		for name, value := range want {
			if got[name] != value {
				t.Errorf("%s is %s, want %s", name, got[name], value)
			}
			// A stop has no time to search a whole table.
			if start, _, cut := strings.Cut(stopped[name], "..."); stopped[name] != value && (!cut || !strings.HasPrefix(value, start)) {
				t.Errorf("in a stop %s is %s, want %s", name, stopped[name], value)
			}
		}
	})
}

func TestNumPyScalars(t *testing.T) {
	t.Parallel()
	var want map[string]string
	pid, _ := parkedAndDumped(t, testbed.Program(t, "programs", "python"), "values.py", "scalars", "VALUES", &want)
	got, _ := innermostLocals(dump(t, "--locals", pid))
	delete(got, "numpy")
	if len(want) != 8 || !maps.Equal(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}

func TestNumPyArrays(t *testing.T) {
	t.Parallel()
	for _, environment := range []string{"programs", "numpy1"} {
		var want map[string]string
		pid, _ := parkedAndDumped(t, testbed.Program(t, environment, "python"), "values.py", "arrays", "VALUES", &want)
		got, _ := innermostLocals(dump(t, "--locals", pid))
		for _, name := range []string{"grid", "row", "scalar"} {
			if got[name] != want[name] {
				t.Errorf("%s: %s is %s, want %s", environment, name, got[name], want[name])
			}
		}
	}
}

type taskAccount map[string]struct{ Frames, Awaits []string }

func (want taskAccount) check(t *testing.T, process *report.Process, kind report.TaskKind) {
	t.Helper()
	names := map[report.Addr]string{}
	for _, task := range process.Tasks {
		names[task.ID] = task.Name
	}
	if len(process.Tasks) != len(want) || len(process.Warnings) > 0 {
		t.Errorf("tasks %v, want %v; %v", names, want, process.Warnings)
	}
	for _, task := range process.Tasks {
		var frames, awaits []string
		for _, f := range task.Frames {
			frames = append(frames, f.Function)
			if kind == report.Asyncio {
				frames[len(frames)-1] += fmt.Sprint(":", f.Line)
			}
		}
		for _, id := range task.Awaits {
			awaits = append(awaits, names[id])
		}
		slices.Sort(awaits)
		if expected := want[task.Name]; task.Kind != kind || task.Unsure != "" || !slices.Equal(frames, expected.Frames) || !slices.Equal(awaits, expected.Awaits) {
			t.Errorf("%s %q is at %v and awaits %v (%s), want %v", task.Kind, task.Name, frames, awaits, task.Unsure, expected)
		}
	}
}

func TestAsyncioTasks(t *testing.T) {
	t.Parallel()
	onEachPython(t, from(308), func(t *testing.T, python testbed.Python) {
		var want taskAccount
		pid, core := parkedAndDumped(t, python.Path, "tasks.py", "", "TASKS", &want)
		want.check(t, dump(t, "--tasks", pid), report.Asyncio)
		mustContain(t, pystackx(t, "--tasks", pid).success(t), `Task "gatherer"  awaiting "worker-\d", "worker-\d", "worker-\d"|2 tasks "direct", "gatherer"  awaiting`, `\n[45] tasks .* awaited by `)
		mustContain(t, pystackx(t, "--tasks", "--locals", pid).success(t), `(?s)Task "worker-2".*arg number = 2\n`)
		want.check(t, dump(t, "--tasks", core()), report.Asyncio)
	})
}

func TestGreenlets(t *testing.T) {
	t.Parallel()
	onEachPython(t, func(p testbed.Python) bool { return p.Greenlet }, func(t *testing.T, python testbed.Python) {
		var want taskAccount
		pid, core := parkedAndDumped(t, python.Path, "hangs.py", "greenlets", "TASKS", &want)
		want.check(t, dump(t, "--tasks", pid), report.Greenlet)
		want.check(t, dump(t, "--tasks", core()), report.Greenlet)
	})
}
