package tests

import (
	"bytes"
	"debug/elf"
	encoding "encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// dumpingCore has a command leave its core in a folder of its own.
func dumpingCore(t testing.TB, c *exec.Cmd) *exec.Cmd {
	var limit syscall.Rlimit
	testbed.Check(t, syscall.Getrlimit(syscall.RLIMIT_CORE, &limit))
	if pattern, _ := os.ReadFile("/proc/sys/kernel/core_pattern"); !isPlainName(string(pattern)) || limit.Max < 1<<32 {
		testbed.Missing(t, "a kernel that writes cores to the working folder")
	}
	wrapped := exec.Command("sh", append([]string{"-c", `ulimit -c "$(ulimit -Hc)"; exec "$@"`, "sh", c.Path}, c.Args[1:]...)...)
	wrapped.Env = c.Env
	wrapped.Dir = t.TempDir()
	return wrapped
}

func isPlainName(pattern string) bool {
	return strings.HasPrefix(pattern, "core") && !strings.Contains(pattern, "/")
}

func coreIn(t testing.TB, dir string) string {
	found, _ := filepath.Glob(filepath.Join(dir, "core*"))
	if len(found) != 1 {
		t.Fatalf("%d cores in %s", len(found), dir)
	}
	return found[0]
}

// kernelCore parks a fixture and sends that thread SIGQUIT, which the interpreter does not handle.
func kernelCore(t testing.TB, c *exec.Cmd) (string, *truth) {
	target, want := park(t, dumpingCore(t, c))
	testbed.Check(t, syscall.Tgkill(want.PID, want.TID, syscall.SIGQUIT))
	_ = target.Wait()
	return coreIn(t, target.Dir), want
}

func TestCoreStacks(t *testing.T) {
	t.Parallel()
	everywhere := []string{"callback", "python_thread", "non_ascii", "c_signal_handler", "jit"}
	for _, c := range stackCases() {
		// These would need a signal to reach a child, or a thread that cannot take one.
		if strings.Contains(c.args, "fork") {
			continue
		}
		// The slow guest leaves out most of those that expect no particular C frame. It reads them live.
		if inGuest() && c.shows == nil && !slices.Contains(everywhere, c.args) {
			continue
		}
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			onEachPython(t, func(p testbed.Python) bool {
				return (c.applies == nil || c.applies(p)) && (slices.Contains(everywhere, c.args) || p == anyPython() || p.Name == "3.9")
			}, func(t *testing.T, python testbed.Python) {
				core, want := kernelCore(t, c.command(python))
				process := dump(t, "core", core)
				c.check(t, python, want, process)
				crash := process.Crash
				if process.PID != want.PID || process.Threads[0].TID != want.TID || crash.TID != want.TID || crash.Signal != "SIGQUIT" || crash.SenderPID != os.Getpid() {
					t.Errorf("pid %d, first thread %d, crash %+v", process.PID, process.Threads[0].TID, crash)
				}
			})
		})
	}
}

func TestGcore(t *testing.T) {
	t.Parallel()
	onEachPython(t, anyOr("2.7", "3.15", "debian"), func(t *testing.T, python testbed.Python) {
		_, want := park(t, scenario(python, "callback"))
		core := filepath.Join(t.TempDir(), "core")
		testbed.Run(t, "gdb", "-nx", "-batch", "-readnever", "-p", fmt.Sprint(want.PID), "-ex", "gcore "+core)
		process := dump(t, "core", core)
		(stackCase{shows: []string{"call_back"}}).check(t, python, want, process)
		if process.Crash != nil {
			t.Errorf("a healthy process has %+v", process.Crash)
		}
	})
}

func TestCoreOfShebangScript(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	long := strings.Repeat("long argument ", 20)
	shell(t, dir, fmt.Sprintf(`printf '#!%s\nimport stacks\nstacks.plain()\n' > tool; chmod +x tool`, anyPython().Path))
	script := filepath.Join(dir, "tool")
	core, want := kernelCore(t, command(script, long, ""))
	executable, _ := filepath.EvalSymlinks(anyPython().Path)
	for _, process := range []*report.Process{dump(t, core), dump(t, "core", core, script)} {
		want.check(t, process, leeway{})
		if process.Executable != executable || !slices.Equal(process.Command, []string{anyPython().Path, script, long, ""}) {
			t.Errorf("executable %s, command %q", process.Executable, process.Command)
		}
	}
	if got := pystackx(t, "--stack-base", core).success(t); got != want.base().String()+"\n" {
		t.Errorf("--stack-base printed %q", got)
	}
}

func TestPackedCores(t *testing.T) {
	t.Parallel()
	core, want := kernelCore(t, scenario(anyPython(), "callback"))
	for name, pack := range map[string]string{"gzip": "gzip -1", "zstd": "zstd", "xz": "xz -0 -T2", "lz4": "lz4", "cat": "cat"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testbed.Tool(t, name)
			dir := t.TempDir()
			temporary := t.TempDir()
			shell(t, dir, pack+" < "+core+" > misleading.txt")
			for _, how := range []string{"$0 --json misleading.txt", "$0 core --json - < misleading.txt", "cat misleading.txt /dev/zero | $0 core --json -"} {
				c := exec.Command("sh", "-c", how, binary)
				c.Dir = dir
				c.Env = append(os.Environ(), "TMPDIR="+temporary)
				stackCase{}.check(t, anyPython(), want, runCommand(t, c).process(t))
			}
			if left, _ := os.ReadDir(temporary); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestCoreNamedLikeACommand(t *testing.T) {
	t.Parallel()
	python := anyPython()
	core, want := kernelCore(t, scenario(python, "callback"))
	dir := t.TempDir()
	run := func(args ...string) result {
		c := exec.Command(binary, args...)
		c.Dir = dir
		return runCommand(t, c)
	}
	testbed.Check(t, os.Symlink(core, filepath.Join(dir, "top")))
	stackCase{}.check(t, python, want, run("core", "--json", "top").process(t))
	stackCase{}.check(t, python, want, run("--json", "./top").process(t))
	run("top").refusal(t, 2, "pystackx top --help")
}

func TestProgressOnATerminal(t *testing.T) {
	t.Parallel()
	core, _ := kernelCore(t, scenario(anyPython(), "plain"))
	image, err := os.ReadFile(core)
	testbed.Check(t, err)
	screen, terminal := openTerminal(t, 80)
	c := exec.Command(binary, "core", "-")
	input, err := c.StdinPipe()
	testbed.Check(t, err)
	c.Stderr = terminal
	testbed.Check(t, c.Start())
	_ = terminal.Close()
	shown := make(chan string, 1)
	go func() {
		text := make([]byte, 100)
		n, _ := screen.Read(text)
		shown <- string(text[:n])
	}()
	// The core trickles in until the wait has been long enough to show.
	testbed.Await(t, "progress is shown", func() bool {
		n, _ := input.Write(image[:min(2048, len(image))])
		image = image[n:]
		return len(shown) > 0
	})
	_, _ = input.Write(image)
	_ = input.Close()
	testbed.Check(t, c.Wait())
	mustContain(t, <-shown, `unpacking the core: \d+% of [\d.]+ MB`)
}

// rewriteCore moves a core's table of segments to make room for more, as the kernel lays it out.
func rewriteCore(t *testing.T, core string, extra []elf.Prog64) string {
	image, err := os.ReadFile(core)
	testbed.Check(t, err)
	var header elf.Header64
	_, _ = encoding.Decode(image, encoding.LittleEndian, &header)
	segments := make([]elf.Prog64, header.Phnum)
	_, _ = encoding.Decode(image[header.Phoff:], encoding.LittleEndian, segments)
	data := image[header.Phoff+56*uint64(len(segments)):]
	shift := 56 * uint64(len(extra))
	for i := range segments {
		segments[i].Off += shift
	}
	segments = slices.Insert(segments, 1, extra...)
	header.Phnum = uint16(min(len(segments), 0xffff))
	header.Shoff = uint64(len(image)) + shift
	header.Shnum = 1
	header.Shentsize = 64
	var out bytes.Buffer
	for _, part := range []any{header, segments, data, elf.Section64{Size: 1, Info: uint32(len(segments))}} {
		testbed.Check(t, encoding.Write(&out, encoding.LittleEndian, part))
	}
	testbed.Check(t, os.WriteFile(core+".new", out.Bytes(), 0o644))
	return core + ".new"
}

// A process can have that many mappings only if a setting for the whole machine is raised.
func TestCoreWithManySegments(t *testing.T) {
	t.Parallel()
	core, want := kernelCore(t, scenario(anyPython(), "callback"))
	extra := make([]elf.Prog64, 70000)
	for i := range extra {
		extra[i] = elf.Prog64{Type: uint32(elf.PT_LOAD), Vaddr: 1<<40 + uint64(i)*8192, Memsz: 4096}
	}
	rewritten := rewriteCore(t, core, extra)
	mustContain(t, testbed.Run(t, "readelf", "--file-header", rewritten), `program headers: +65535 \(700\d\d\)`)
	stackCase{}.check(t, anyPython(), want, dump(t, "core", rewritten))
}

func TestHugePackedCoreIsRefused(t *testing.T) {
	t.Parallel()
	core, _ := kernelCore(t, scenario(anyPython(), "plain"))
	huge := rewriteCore(t, core, []elf.Prog64{{Type: uint32(elf.PT_LOAD), Vaddr: 1 << 45, Off: 1 << 30, Memsz: 1 << 50, Filesz: 1 << 50}})
	for flags, phrase := range map[string]string{"": "past the limit of 64.0 GB", "--max-size 9999999": "would fill"} {
		runCommand(t, exec.Command("sh", "-c", `cat "$1" /dev/zero | gzip -1 | $0 core `+flags+" -", binary, huge)).refusal(t, 1, phrase)
	}
}

func TestTruncatedCore(t *testing.T) {
	t.Parallel()
	onEachPython(t, anyOr("3.9", "3.11", "3.14t", "3.15"), func(t *testing.T, python testbed.Python) {
		core, want := kernelCore(t, scenario(python, "callback"))
		file, err := elf.Open(core)
		testbed.Check(t, err)
		defer func() { _ = file.Close() }()
		stack := file.Progs[slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Vaddr <= want.Top && want.Top < p.Vaddr+p.Memsz })]
		for _, size := range []uint64{stack.Off, stack.Off / 2, file.Progs[1].Off} {
			testbed.Check(t, os.Truncate(core, int64(size)))
			process := dump(t, "core", core)
			mustContain(t, process.Warnings[0], `truncated, probably by a core size limit \(ulimit -c.*: [\d.]+ [KMG]B of [\d.]+ [MG]B \(\d+%\) is missing`)
			thread := process.Threads[0]
			if c := ofKind(thread, report.Native); process.Crash.Signal != "SIGQUIT" || len(c) != 1 || c[0].Function != "pause" || !thread.Incomplete || thread.StackBase != 0 {
				t.Errorf("want the signal and the innermost frame: %+v %s", process.Crash, describe(thread))
			}
			// Without the C stack, the Python frames remain, with no addresses.
			same := slices.EqualFunc(ofKind(thread, report.Python), want.Python, func(f report.Frame, w pythonFrame) bool {
				return f.Function == w.Function && f.Line == w.Line && f.CFA == 0
			})
			if size == stack.Off && !same {
				t.Error(process.Warnings, describe(thread))
			}
		}
		shell(t, filepath.Dir(core), "gzip -1 < "+core+" | head -c -20 > packed; head -c 100 "+core+" > stub")
		mustContain(t, dump(t, filepath.Dir(core)+"/packed").Warnings[0], "truncated")
		pystackx(t, filepath.Dir(core)+"/stub").refusal(t, 1, "truncated within its headers")
	})
}

func TestNotACore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	core, _ := kernelCore(t, scenario(anyPython(), "plain"))
	shell(t, dir, `: > empty; echo hello > text; cp /bin/true program; printf 'ProblemType: Crash\nCoreDump: base64\n' > apport
		gzip < text > packed-text; printf '\037\213garbage' > broken-gzip; head -c 3000 /bin/true | tail -c 999 > data
		head -c 20000 `+core+` > riscv; printf '\363' | dd of=riscv bs=1 seek=18 conv=notrunc
		head -c 20000 `+core+` > narrow; printf '\001' | dd of=narrow bs=1 seek=4 conv=notrunc`)
	for name, phrase := range map[string]string{
		"empty": "is empty", "text": "a text file", "program": "an executable", "apport": "apport-unpack", "packed-text": "(gzip): it is a text file",
		"broken-gzip": "damaged gzip", "data": "not a core", "riscv": "unsupported machine (RISCV)", "narrow": "32-bit", ".": "a directory", "absent": "no such file",
	} {
		pystackx(t, "core", filepath.Join(dir, name)).refusal(t, 1, phrase)
	}
	pystackx(t, "core", core, dir+"/absent").refusal(t, 1, "cannot open the executable")
	pystackx(t, "core", "--sysroot", dir+"/absent", core).refusal(t, 1, "sysroot")
	pystackx(t, "core").refusal(t, 2, "give a core file")
}

// movedCore is a core whose interpreter and library have since gone from dir to kept.
func movedCore(t *testing.T, python testbed.Python) (core, dir, kept string, want *truth) {
	dir = t.TempDir()
	kept = t.TempDir()
	shell(t, dir, fmt.Sprintf("cp %s python; cp %s truth.so", python.Path, truthLibrary))
	c := command(filepath.Join(dir, "python"), fixture("stacks.py"), "callback")
	c.Env = append(append(c.Env, homeOf(python)...), "TRUTH="+filepath.Join(dir, "truth.so"))
	core, want = kernelCore(t, c)
	shell(t, dir, "mv python truth.so "+kept)
	return core, dir, kept, want
}

func TestMovedCore(t *testing.T) {
	t.Parallel()
	onEachPython(t, named("2.7", "3.8", "3.12", "3.14", "debian"), func(t *testing.T, python testbed.Python) {
		core, dir, kept, want := movedCore(t, python)
		whole := stackCase{shows: []string{"call_back", "park"}}
		whole.check(t, python, want, dump(t, "core", "--lib-path", kept, core))
		sysroot := t.TempDir()
		shell(t, sysroot, fmt.Sprintf("mkdir -p .%s real; cp %s/* real; ln -s /real/python /real/truth.so .%[1]s", dir, kept))
		whole.check(t, python, want, dump(t, "core", "--sysroot", sysroot, core))

		// With no library, the frames beyond it still come.
		process := dump(t, "core", core, filepath.Join(kept, "python"))
		mustContain(t, fmt.Sprint(process.Warnings), "truth.so: the file is missing")
		want.check(t, process, leeway{partial: true, lost: 3})

		// Nor is another build of it used.
		sources, _ := filepath.Glob(absolute(t, "../testdata/truth") + "/*.c")
		otherBuild := program(t, "truth-O1.so", "cc", append(sources, "-O1", "-shared", "-fPIC")...)
		testbed.Run(t, "cp", otherBuild, filepath.Join(dir, "truth.so"))
		process = dump(t, "core", core, filepath.Join(kept, "python"))
		mustContain(t, fmt.Sprint(process.Warnings), "truth.so: the file that was found is not the one that was loaded")
		for _, f := range want.check(t, process, leeway{partial: true, lost: 3}).Frames {
			if strings.HasSuffix(f.Module, "truth.so") && f.Function != "" {
				t.Errorf("%s is named from the wrong file", f.Function)
			}
		}

		// With no interpreter, the core alone still has the Python frames.
		process = dump(t, "core", core, "/bin/true")
		mustContain(t, fmt.Sprint(process.Warnings), "/bin/true is not the program that was dumped")
		if got := ofKind(process.Threads[0], report.Python); process.PythonVersion != python.Release ||
			!slices.EqualFunc(got, want.Python, func(f report.Frame, w pythonFrame) bool { return f.Function == w.Function && f.Line == w.Line }) {
			t.Error(process.PythonVersion, process.Warnings, describe(process.Threads[0]))
		}
	})
}

func TestDebuginfod(t *testing.T) {
	t.Parallel()
	core, _, kept, want := movedCore(t, anyPython())
	shell(t, kept, "objcopy --only-keep-debug truth.so debuginfo; objcopy --strip-all truth.so executable")
	_, rest, _ := strings.Cut(testbed.Run(t, "readelf", "--notes", filepath.Join(kept, "truth.so")), "Build ID: ")
	id := strings.Fields(rest)[0]
	var requests atomic.Int64
	mux := http.NewServeMux()
	mux.Handle("/buildid/"+id+"/", http.StripPrefix("/buildid/"+id, http.FileServer(http.Dir(kept))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	cache := t.TempDir()
	read := func(flags ...string) *report.Process {
		c := exec.Command(binary, append([]string{"core", "--json", core, filepath.Join(kept, "python")}, flags...)...)
		c.Env = []string{"DEBUGINFOD_CACHE_PATH=" + cache, "DEBUGINFOD_URLS=" + server.URL}
		return runCommand(t, c).process(t)
	}
	read()
	if requests.Load() > 0 {
		t.Error("the server was asked without the flag")
	}
	named := stackCase{shows: []string{"call_back", "inlined_step", "park"}}
	named.check(t, anyPython(), want, read("--debuginfod"))
	shell(t, kept, "rm debuginfo executable")
	named.check(t, anyPython(), want, read("--debuginfod")) // from the cache
	server.Close()
	cache = t.TempDir()
	mustContain(t, fmt.Sprint(read("--debuginfod="+server.URL).Warnings), "debuginfod server "+server.URL)
}

func TestSourceChangedAfterTheCrash(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "script.py")
	testbed.Check(t, os.WriteFile(script, []byte("from record import truth\ntruth.park()\n"), 0o644))
	core, _ := kernelCore(t, command(anyPython().Path, script))
	for _, changed := range []bool{false, true} {
		if text := pystackx(t, core).success(t); strings.Contains(text, "file changed since") != changed || strings.Contains(text, "script.py has changed") != changed {
			t.Errorf("changed is %v, yet:\n%s", changed, text)
		}
		testbed.Run(t, "touch", "-d", "+1 minute", script)
	}
}
