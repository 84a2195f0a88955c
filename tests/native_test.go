package tests

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// markedLine returns the number of the line that ends in "line: NAME".
func markedLine(t *testing.T, file, name string) int {
	source, err := os.ReadFile(file)
	testbed.Check(t, err)
	before, _, found := strings.Cut(string(source), "line: "+name)
	if !found {
		t.Fatalf("%s has no mark for %s", file, name)
	}
	return strings.Count(before, "\n") + 1
}

func shell(t testing.TB, dir, script string) {
	t.Helper()
	c := exec.Command("sh", "-ec", script)
	c.Dir = dir
	if r := runCommand(t, c); r.status != 0 {
		t.Fatalf("%s: %s", script, r.stderr)
	}
}

func absolute(t testing.TB, path string) string {
	full, err := filepath.Abs(path)
	testbed.Check(t, err)
	return full
}

func startPaused(t *testing.T, c *exec.Cmd) int {
	needAnyProcess(t)
	target := testbed.Start(t, c)
	target.Expect("READY", nil)
	testbed.AwaitSyscall(t, target.PID(), inPause)
	return target.PID()
}

func TestNamesAndLines(t *testing.T) {
	t.Parallel()
	const split = "objcopy --only-keep-debug p p.debug; strip p; objcopy --add-gnu-debuglink=p.debug p"
	const withLines, namesOnly, exportedOnly = 0, 1, 2
	source := absolute(t, "../testdata/names.cc")
	for name, c := range map[string]struct {
		flags, after string
		knows        int
	}{
		"DWARF 4":            {"-gdwarf-4", "", withLines},
		"DWARF 5":            {"-gdwarf-5", "", withLines},
		"zlib":               {"-g -gz=zlib", "", withLines},
		"old-style zlib":     {"-g", "objcopy --compress-debug-sections=zlib-gnu p", withLines},
		"zstd":               {"-g", "objcopy --compress-debug-sections=zstd p", withLines},
		"no aranges":         {"-g", "objcopy -R .debug_aranges p", withLines},
		"LTO":                {"-g -flto", "", withLines},
		"non-PIE":            {"-g -no-pie -fno-pie", "", withLines},
		"static":             {"-g -static", "", withLines},
		"one text segment":   {"-g -Wl,-z,noseparate-code,-z,max-page-size=0x200000", "", withLines},
		"high text":          {"-g -Wl,-Ttext-segment=0x7000000", "", withLines},
		"no eh_frame_hdr":    {"-g -Wl,--no-eh-frame-hdr", "", withLines},
		"debug_frame":        {"-g -fno-exceptions -fno-asynchronous-unwind-tables", "", withLines},
		"debuglink":          {"-g -Wl,--build-id", split, withLines},
		"debuglink checksum": {"-g -Wl,--build-id=none", split + "; mkdir .debug; mv p.debug .debug", withLines},
		"wrong checksum":     {"-g -Wl,--build-id=none -rdynamic", split + "; echo >> p.debug", exportedOnly},
		"wrong build id":     {"-g -Wl,--build-id -rdynamic", split + "; c++ -g -Wl,--build-id -o p.debug " + source, exportedOnly},
		"symtab":             {"", "", namesOnly},
		"gnu_debugdata":      {"", "objcopy --only-keep-debug p mini; xz mini; strip p; objcopy --add-section .gnu_debugdata=mini.xz p", namesOnly},
		"stripped":           {"-rdynamic", "strip p", exportedOnly},
		"no section table":   {"-rdynamic", "strip p; dd if=/dev/zero of=p bs=1 seek=40 count=8 conv=notrunc", exportedOnly},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			testbed.Tool(t, "c++")
			if strings.Contains(c.after, "xz") {
				testbed.Tool(t, "xz")
			}
			shell(t, dir, fmt.Sprintf("c++ -O2 -fno-toplevel-reorder %s -o p %s\n%s", c.flags, source, c.after))
			thread := dump(t, startPaused(t, exec.Command(filepath.Join(dir, "p")))).Threads[0]
			var got []string
			for _, f := range thread.Frames[max(slices.Index(functions(thread.Frames), "main"), 0):] {
				if f.Function == "pause" {
					break
				}
				got = append(got, f.Function)
				if f.UnwoundBy != "cfi" || f.Offset == 0 {
					t.Errorf("%s+%v was found by %s", f.Function, f.Offset, f.UnwoundBy)
				}
				mark := f.Function[strings.LastIndex(f.Function, ":")+1:]
				if c.knows == withLines && mark != "main" && mark != "run" && (f.File != source || f.Line != markedLine(t, source, mark)) {
					t.Errorf("%s is at %s:%d", f.Function, f.File, f.Line)
				}
			}
			want := []string{"main", "shapes::Box<int>::open", "demo::worker::run", "hidden", "inlined_wait"}
			if c.knows != withLines {
				want = want[:4]
			}
			if c.knows == exportedOnly {
				want[3] = ""
				if text := pystackx(t, thread.TID).success(t); !regexp.MustCompile(`C   p\+0x[0-9a-f]+\n`).MatchString(text) {
					t.Errorf("no module+offset in:\n%s", text)
				}
			}
			if !slices.Equal(got, want) || thread.Incomplete {
				t.Errorf("got %q, want %q%s", got, want, describe(thread))
			}
		})
	}
}

func TestVDSO(t *testing.T) {
	t.Parallel()
	pid := startBusy(t, anyPython(), "signals").PID()
	testbed.Await(t, "the spinning thread is caught in the vDSO", func() bool {
		for _, thread := range dump(t, pid).Threads {
			if last := thread.Frames[len(thread.Frames)-1]; last.Module == "[vdso]" {
				checkShows(t, thread, "run", "spin", "clock_gettime")
				return true
			}
		}
		return false
	})
}

// gdb is the second opinion on names, lines and inlined calls, also from separate debug files.
// framesByGDB returns the pc and line of each of the main thread's C frames, innermost first.
func framesByGDB(t *testing.T, pid int) []string {
	const script = `python
f = gdb.newest_frame()
while f:
    if f.type() != gdb.TAILCALL_FRAME:
        where = f.find_sal()
        print("FRAME %#x %s:%d" % (f.pc(), where.symtab.filename.split("/")[-1] if where.symtab else ".", where.line))
    f = f.older()`
	printed := testbed.Run(t, "gdb", "-nx", "-batch", "-iex", "set auto-load off", "-ex", "set backtrace past-main", "-p", fmt.Sprint(pid), "-ex", script)
	return regexp.MustCompile(`FRAME .*`).FindAllString(printed, -1)
}

func TestAgainstGDB(t *testing.T) {
	t.Parallel()
	onEachPython(t, named("3.12", "debian", "debian-debug"), func(t *testing.T, python testbed.Python) {
		_, want := park(t, scenario(python, "callback"))
		frames := slices.DeleteFunc(dump(t, "--all-frames", want.PID).Threads[0].Frames, func(f report.Frame) bool { return f.Kind != report.Native })
		slices.Reverse(frames)
		expected := framesByGDB(t, want.PID)
		if len(frames) != len(expected) || len(frames) < 20 {
			t.Fatalf("%d frames; gdb has:\n%s", len(frames), expected)
		}
		for i, f := range frames {
			position := fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line)
			if expected[i] == fmt.Sprintf("FRAME %v %s", f.PC, position) {
				continue
			}
			// gdb skips some rows of a line table that are not statements. elfutils does not.
			arbiter := testbed.Run(t, "eu-addr2line", "--pid", fmt.Sprint(want.PID), (*f.PC - 1).String())
			if !strings.Contains(expected[i], f.PC.String()) || !strings.Contains(arbiter, position) {
				t.Errorf("%s is at %v %s; gdb has %s, elfutils %s", f.Function, f.PC, position, expected[i], arbiter)
			}
		}
	})
}

// A debug build's own debug file would hide what stripping does, so this copy has no build id.
func TestStrippedInterpreter(t *testing.T) {
	t.Parallel()
	for _, c := range []stackCase{{args: "callback"}, {args: "jit", env: "PYTHON_JIT=1", leeway: leeway{partial: true}}, {args: "eval_hook"}, {args: "python_signal_handler"}} {
		onEachPython(t, named("debian", "3.9", "3.13", "3.14"), func(t *testing.T, python testbed.Python) {
			stripped := python
			stripped.Path = filepath.Join(t.TempDir(), "renamed-application")
			testbed.Run(t, "objcopy", "--strip-all", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", python.Path, stripped.Path)
			started := c.command(stripped)
			started.Env = append(started.Env, homeOf(python)...)
			_, want := park(t, started)
			c.check(t, python, want, dump(t, want.PID))
		})
	}
}

// The JIT is entered from the eval function's cold part, which is what gives the test above its teeth.
func TestColdPartIsTheEvalFunction(t *testing.T) {
	t.Parallel()
	_, want := park(t, stackCase{args: "jit", env: "PYTHON_JIT=1"}.command(pythonNamed(t, "3.14")))
	thread := dump(t, want.PID).Threads[0]
	if !slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return f.Eval && strings.Contains(f.Symbol, ".cold") }) {
		t.Error(describe(thread))
	}
}

// homeOf lets a copy of an interpreter find the original's libraries.
func homeOf(python testbed.Python) []string {
	return []string{"PYTHONHOME=" + python.Prefix, "LD_LIBRARY_PATH=" + python.Prefix + "/lib"}
}

func sectionExtent(t *testing.T, path, name string) (offset, size int64) {
	file, err := elf.Open(path)
	testbed.Check(t, err)
	defer func() { _ = file.Close() }()
	section := file.Section(name)
	return int64(section.Offset), int64(section.Size)
}
