package tests

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

func causing(python testbed.Python, library string, args ...string) *exec.Cmd {
	return command(python.Path, append([]string{fixture("causes.py"), library}, args...)...)
}

// variablesOf gives a thread's C variables by "function.name".
func variablesOf(thread *report.Thread) map[string]string {
	found := map[string]string{}
	for _, f := range thread.Frames {
		for _, local := range f.Locals {
			if f.Kind == report.Native {
				found[f.Function+"."+local.Name] = local.Value
			}
		}
	}
	return found
}

func checkVariables(t *testing.T, thread *report.Thread, want map[string]string) {
	t.Helper()
	got := variablesOf(thread)
	for name, pattern := range want {
		if !regexp.MustCompile("^(" + pattern + ")$").MatchString(got[name]) {
			t.Errorf("%s is %q, want %s", name, got[name], pattern)
		}
	}
}

func variablesLibrary(t *testing.T) string {
	return program(t, "variables.so", "c++", "-shared", "-fPIC", "../testdata/variables.cc")
}

// Each way to store DWARF must give the same verdict and values.
func TestVariablesInEachFormat(t *testing.T) {
	t.Parallel()
	const compile, link = "c++ -g -fPIC -c $SOURCE -o v.o ", "; c++ -shared v.o -o v.so"
	for name, c := range map[string]struct{ tool, build string }{
		"unoptimised": {"c++", compile + "-O0" + link},
		"DWARF 5":     {"c++", compile + "-O2" + link},
		"DWARF 4":     {"c++", compile + "-O2 -gdwarf-4" + link},
		"compressed":  {"c++", compile + "-O2" + link + " -gz"},
		"dwz":         {"dwz", compile + "-O2" + link + "; cp v.so twin.so; dwz -m common.debug v.so twin.so"},
		"split":       {"c++", compile + "-O2 -gsplit-dwarf" + link},
		"split 4":     {"c++", compile + "-O2 -gsplit-dwarf -gdwarf-4" + link},
		"packed":      {"dwp", compile + "-O2 -gsplit-dwarf -gdwarf-4" + link + "; dwp -e v.so; rm v.dwo"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testbed.Tool(t, "c++")
			testbed.Tool(t, c.tool)
			dir := t.TempDir()
			shell(t, dir, "SOURCE="+absolute(t, "../testdata/variables.cc")+"; "+c.build)
			_, reports := runAndCollect(t, underShell(`exec "$@"`, causing(anyPython(), dir+"/v.so", "call", "visit", "1")), 139, 1)
			process := reports[0].Processes[0]
			if crash := process.Crash; crash.Title != "null pointer dereference in store" || len(process.Warnings) > 0 {
				t.Error(crash.Title, process.Warnings)
			}
			want := map[string]string{"store.where": "0x0", "store.amount": "5", "update.shade": ""}
			// Split DWARF 4 has lists of locations in a format of its own.
			if strings.Contains(c.build, "-gsplit-dwarf -gdwarf-4") {
				want = map[string]string{"store.amount": "<unavailable>"}
			}
			checkVariables(t, process.Threads[0], want)
		})
	}
}

func TestMissingDWARFIsNamed(t *testing.T) {
	t.Parallel()
	testbed.Tool(t, "c++")
	dir := t.TempDir()
	shell(t, dir, "c++ -g -O2 -gsplit-dwarf -fPIC -c -o v.o "+absolute(t, "../testdata/variables.cc")+"; c++ -shared v.o -o v.so"+
		"; echo 'int f() { return 1; }' | c++ -g -gsplit-dwarf -xc++ -c -o v.o -") // v.dwo is now of another build
	process := dump(t, coreOf(t, causing(anyPython(), dir+"/v.so", "call", "visit", "1")))
	mustContain(t, fmt.Sprint(process.Crash.Title, process.Warnings), `in update.*a part of its DWARF was not found: v.dwo`)
}

func deepVariables() map[string]string {
	return map[string]string{
		"update.item":  `0x\w+ \{row=-21, dirty=1, width=100, weight=2.5, label=0x\w+ "north", counts=\{4, 5, 6\}\}`,
		"update.name":  `@0x\w+ "a name that is too long to be inline"`,
		"update.owner": `0x\w+ \{'answer': 42\}`, "update.shade": "blue", "update.factor": "0.25",
		"update.doubled": "-42|<optimised out>", "update.small": "202", "update.later": "", "visit.item": `\{row=-21, .*`,
	}
}

// It needs no compiler, and so runs on both architectures.
func TestVariablesOfACrash(t *testing.T) {
	t.Parallel()
	for _, faulthandler := range []string{"", "1"} {
		crashing := func() *exec.Cmd {
			c := causing(anyPython(), variablesLibrary(t), "call", "visit", "1")
			c.Env = append(c.Env, "PYTHONFAULTHANDLER="+faulthandler)
			return c
		}
		_, reports := runAndCollect(t, underShell(`exec "$@"`, crashing()), 139, 1, "--locals")
		core := coreOf(t, crashing())
		for _, process := range []*report.Process{reports[0].Processes[0], dump(t, "--locals", core)} {
			checkVariables(t, process.Threads[0], deepVariables())
			crash := process.Crash
			pc := crash.Registers["rip"]
			if onARM64 {
				pc = crash.Registers["pc"]
			}
			if crash.Access != report.Write || crash.Instruction == "" || pc != *crash.Frame.PC || len(crash.Registers) < 17 {
				t.Errorf("%+v", crash)
			}
		}
		mustContain(t, pystackx(t, core).success(t), `\n +store\(where=0x0, amount=5\)\n  fault +a write, by (mov|str) `)
	}
	process := dump(t, coreOf(t, causing(anyPython(), variablesLibrary(t), "call", "give_limit", "0")))
	checkVariables(t, process.Threads[0], map[string]string{"compare.limit": "42", "compare.unknown": "<optimised out>"})
}

func TestVariablesOfALiveProcess(t *testing.T) {
	t.Parallel()
	needAnyProcess(t)
	target := testbed.Start(t, causing(anyPython(), variablesLibrary(t), "call", "visit", "0"))
	target.Expect("READY", nil)
	testbed.AwaitSyscall(t, target.PID(), inPause)
	want := deepVariables()
	want["update.factor"] = "0.25|<optimised out>" // the compiler has seen that this path never uses it
	for name := range want {
		want[name] += "|<optimised out>"
	}
	want["visit.item"] = deepVariables()["visit.item"]
	want["visit.name"] = `"a name that is too long to be inline"`
	checkVariables(t, dump(t, "--locals", target.PID()).Threads[0], want)
	if plain := variablesOf(dump(t, target.PID()).Threads[0]); len(plain) > 0 {
		t.Error("without --locals:", plain)
	}
}

// Every number and pointer that is given must be gdb's, in real extensions' frames too.
func TestVariablesAgainstGDB(t *testing.T) {
	t.Parallel()
	gdb := testbed.Tool(t, "gdb")
	const script = `python
frame = gdb.newest_frame()
while frame:
    try: block = frame.block()
    except RuntimeError: block = None
    seen = set()
    while block and frame.name():
        for symbol in block:
            if (symbol.is_argument or symbol.is_variable) and symbol.name not in seen:
                seen.add(symbol.name)
                try:
                    value = symbol.value(frame)
                    code = value.type.strip_typedefs().code
                    if code == gdb.TYPE_CODE_PTR: text = hex(int(value))
                    elif code == gdb.TYPE_CODE_INT: text = str(int(value))
                    else: continue
                except gdb.error: text = "lost"
                print("VARIABLE", hex(frame.pc()), symbol.name, text)
        block = None if block.function else block.superblock
    frame = frame.older()
`
	compared := 0
	at := func(level string) string {
		return program(t, "variables"+level+".so", "c++", "-shared", "-fPIC", level, "../testdata/variables.cc")
	}
	for _, c := range []*exec.Cmd{
		causing(anyPython(), at("-O0"), "call", "visit", "1"), causing(anyPython(), at("-Og"), "call", "visit", "1"),
		causing(anyPython(), variablesLibrary(t), "call", "visit", "1"),
		causing(anyPython(), variablesLibrary(t), "call", "give_limit", "0"),
		crashing(t, anyPython(), false, "null_read", "5"), crashing(t, anyPython(), true, "failed_assert", "3"),
	} {
		core := coreOf(t, c)
		theirs := map[string][]string{}
		for line := range strings.Lines(testbed.Run(t, gdb, "-nx", "-batch", "-ex", script, anyPython().Path, core)) {
			if words := strings.Fields(line); len(words) == 4 && words[0] == "VARIABLE" {
				theirs[words[1]+" "+words[2]] = append(theirs[words[1]+" "+words[2]], words[3])
			}
		}
		for _, f := range dump(t, "--locals", core).Threads[0].Frames {
			for _, local := range f.Locals {
				if f.Kind != report.Native {
					continue
				}
				ours, _, _ := strings.Cut(local.Value, " ")
				if given := theirs[f.PC.String()+" "+local.Name]; given != nil && ours[0] != '<' {
					compared++
					if !slices.Contains(given, ours) {
						t.Errorf("%s in %s is %s, and gdb has %v", local.Name, f.Function, local.Value, given)
					}
				}
			}
		}
	}
	if compared < 15 {
		t.Errorf("only %d values were compared", compared)
	}
}

func TestTensors(t *testing.T) {
	t.Parallel()
	part := corpus()[len(corpus())-1]
	part.titles = map[string]string{"null_cells": ""}
	_, reports := part.provoke(t, 0, "--locals")
	checkVariables(t, reports[0].Processes[0].Threads[0], map[string]string{"first_cell.weights": `@0x\w+ Tensor\(shape=\(2, 7\), dtype=float32\)`})

	script := "import os, torch\ndef f(a, b, c): os.abort()\n" +
		"f(torch.zeros(3, 4).t(), torch.tensor(1), torch.nn.Parameter(torch.ones([1] * 6 + [2], dtype=torch.bfloat16)))"
	r, _ := runAndCollect(t, underShell(`exec "$@"`, command(testbed.Program(t, "crashes", "python"), "-c", script)), 134, 1, "--locals")
	mustContain(t, r.stderr, `a = Tensor\(shape=\(4, 3\), dtype=float32\)`, `b = Tensor\(shape=\(\), dtype=int64\)`,
		`c = Parameter\(shape=\(1, 1, 1, 1, 1, 1, 2\), dtype=bfloat16\)`)
}
