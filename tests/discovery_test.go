package tests

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

const nobody = 65534

// openDir is a temporary folder that any user can enter.
func openDir(t testing.TB) string {
	dir, err := os.MkdirTemp(workDir, "open")
	testbed.Check(t, err)
	testbed.Check(t, os.Chmod(dir, 0o777))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// unprivileged has a command run as another user, if the tests run as root.
func unprivileged(c *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	if c.Dir == "" {
		c.Dir = "/"
	}
	return c
}

// embeddable returns the system's interpreter, if its headers and libraries are installed.
func embeddable(t *testing.T) testbed.Python {
	python := pythonNamed(t, "debian")
	needHeaders(t, python)
	return python
}

func needHeaders(t *testing.T, python testbed.Python) {
	if _, err := os.Stat(filepath.Join(python.Include, "Python.h")); err != nil {
		testbed.Missing(t, "the interpreter's headers and libraries")
	}
}

func TestEmbedded(t *testing.T) {
	python := embeddable(t)
	source := absolute(t, "../testdata/embed.c")
	library := fmt.Sprintf("python3.%d", python.Version%100)
	archive, _ := filepath.Glob("/usr/lib/" + library + "/config-*[^d]-x86_64*/lib" + library + ".a")
	if len(archive) == 0 {
		testbed.Missing(t, "libpython3-dev")
	}
	static := "-no-pie " + archive[0] + " -lm -lz -lexpat"
	for name, flags := range map[string]string{"shared": "-l" + library, "static": "-rdynamic " + static} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			shell(t, dir, "cc -O2 -o host "+source+" "+flags)
			c := command(filepath.Join(dir, "host"), "import stacks; stacks.callback()")
			c.Env = append(c.Env, homeOf(python)...)
			_, want := park(t, c)
			stackCase{shows: []string{"main", "host_application", "callback"}}.check(t, python, want, dump(t, want.PID))
			if text := pystackx(t, want.PID).success(t); !strings.Contains(text, "host_application") {
				t.Errorf("the program's own frame is hidden:\n%s", text)
			}
		})
	}
	// A frozen application exports nothing. It cannot load the recorder either, so gdb has its unstripped twin's word.
	t.Run("no symbols at all", func(t *testing.T) {
		dir := t.TempDir()
		shell(t, dir, "cc -O2 -o full "+source+" "+static+"; objcopy --strip-all --rename-section .PyRuntime=.other full host")
		c := command(filepath.Join(dir, "host"), "import signal\ndef f(_):\n print('READY', flush=True); signal.pause()\nlist(map(f, [0]))")
		c.Env = append(c.Env, homeOf(python)...)
		pid := startPaused(t, c)
		process := dump(t, pid)
		frames := ofKind(process.Threads[0], report.Python)
		if process.PythonVersion != python.Release || !slices.Equal(functions(frames), []string{"<module>", "f"}) {
			t.Fatal(process.PythonVersion, process.Warnings, describe(process.Threads[0]))
		}
		printed := testbed.Run(t, "gdb", "-nx", "-batch", filepath.Join(dir, "full"), "-iex", "set exec-file-mismatch off", "-p", fmt.Sprint(pid), "-ex", "frame apply all -q info frame")
		for _, f := range frames {
			_, after, _ := strings.Cut(printed, fmt.Sprintf("frame at %v:\n", f.CFA))
			if line, _, _ := strings.Cut(after, "\n"); !strings.Contains(line, " in _PyEval_EvalFrameDefault") {
				t.Errorf("gdb has no eval frame at %v: %q", f.CFA, line)
			}
		}
	})
}

func TestContainers(t *testing.T) {
	needRoot(t)
	// The interpreter and the script are at paths that exist only inside.
	const prepare = `mount -t tmpfs none "$ROOT"; cd "$ROOT"; mkdir inside outside
		for d in /*; do if [ -L $d ]; then cp -P $d .; elif [ -d $d ]; then mkdir .$d; mount --rbind $d .$d; fi; done
		cp "$PYTHON" inside/python; cp -r "$PYTHONPATH" inside/app; export PYTHONPATH=/inside/app
		`
	for name, enter := range map[string]string{"chroot": "exec chroot .", "pivot_root": "pivot_root . outside; cd /; exec"} {
		t.Run(name, func(t *testing.T) {
			onEachPython(t, named("2.7", "3.8", "3.12", "3.15", "debian"), func(t *testing.T, python testbed.Python) {
				c := command("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", prepare+enter+" /inside/python /inside/app/stacks.py python_thread")
				c.Env = append(append(c.Env, homeOf(python)...), "ROOT="+t.TempDir(), "PYTHON="+python.Path)
				_, want := park(t, c)
				// Without these capabilities, files must be found by their paths.
				limited := exec.Command("setpriv", "--bounding-set=-sys_admin,-checkpoint_restore", binary, "--json", fmt.Sprint(want.PID))
				for _, process := range []*report.Process{dump(t, want.PID), dump(t, "--stop", want.PID), runCommand(t, limited).process(t)} {
					stackCase{}.check(t, python, want, process)
					if frames := ofKind(threadOf(t, process, "worker"), report.Python); !strings.Contains(frames[len(frames)-1].Source, "the source line of leaf") {
						t.Errorf("source line %q", frames[len(frames)-1].Source)
					}
				}
			})
		})
	}
}

func TestReplacedFiles(t *testing.T) {
	python := pythonNamed(t, "debian")
	for name, replaced := range map[string]string{"executable": "python", "library": "truth.so"} {
		t.Run(name, func(t *testing.T) {
			dir := openDir(t)
			shell(t, dir, fmt.Sprintf("cp %s python; cp %s truth.so; cp /bin/true new", python.Path, truthLibrary))
			c := command(filepath.Join(dir, "python"), fixture("stacks.py"), "after_replacing", "new", replaced)
			c.Dir = dir
			c.Env = append(append(c.Env, homeOf(python)...), "TRUTH="+filepath.Join(dir, "truth.so"))
			_, want := park(t, unprivileged(c))
			if os.Geteuid() == 0 {
				stackCase{shows: []string{"call_back", "park"}}.check(t, python, want, dump(t, want.PID))
			}
			// Only root can open a deleted library. Others get its unwind tables from memory.
			process := runCommand(t, unprivileged(exec.Command(binary, "--json", fmt.Sprint(want.PID)))).process(t)
			want.check(t, process, leeway{})
			if warned := strings.Contains(fmt.Sprint(process.Warnings), "deleted or replaced"); warned != (name == "library") {
				t.Errorf("warnings: %q", process.Warnings)
			}
		})
	}
}

// A wrapper updates a file in place, and then becomes the interpreter. Only a library could have been loaded before that.
func TestFilesWrittenBeforeExec(t *testing.T) {
	python := pythonNamed(t, "debian")
	for written, doubted := range map[string]bool{"python": false, "truth.so": true} {
		t.Run(written, func(t *testing.T) {
			dir := t.TempDir()
			shell(t, dir, fmt.Sprintf("cp %s python; cp %s truth.so; cp %s new", python.Path, truthLibrary, written))
			// The pause sets the write apart from the start, which is known to 10 ms.
			c := command("sh", "-ec", `sleep 0.05; cp new "$0"; exec ./python "$1" callback`, written, fixture("stacks.py"))
			c.Dir = dir
			c.Env = append(append(c.Env, homeOf(python)...), "TRUTH="+filepath.Join(dir, "truth.so"))
			_, want := park(t, c)
			if warnings := dump(t, want.PID).Warnings; strings.Contains(fmt.Sprint(warnings), "its names may be wrong") != doubted {
				t.Errorf("warnings: %q", warnings)
			}
		})
	}
}

func TestUnusualMappings(t *testing.T) {
	onEachPython(t, func(p testbed.Python) bool { return p == anyPython() || p.Name == "debian" }, func(t *testing.T, python testbed.Python) {
		for _, name := range []string{"mapped_as_data", "text_on_anonymous_pages"} {
			_, want := park(t, scenario(python, name))
			stackCase{shows: []string{"call_back", "_PyEval_EvalFrameDefault"}}.check(t, python, want, dump(t, want.PID))
		}
	})
}

// A process is read at every stage from exec to exit. It may refuse, but only with a reason.
func TestStressWholeLifetime(t *testing.T) {
	needAnyProcess(t)
	onEachPython(t, stressed, func(t *testing.T, python testbed.Python) {
		for range rounds(5, 100) {
			pid := testbed.Start(t, command(python.Path, "-c", "import json, threading; threading.Thread(target=json.dumps, args=[1]).start()")).PID()
			for r := (result{}); r.status == 0; {
				r = pystackx(t, "--json", pid)
				if r.status != 0 {
					r.refusal(t, 1, "exited")
					continue
				}
				process := r.process(t)
				if problem := readCallGraph(t).impossible(process.Threads[0]); strings.Contains(r.stdout, "internal error") || problem != "" && process.Threads[0].Unsure == "" {
					t.Fatal(problem, process.Warnings, describe(process.Threads[0]))
				}
			}
		}
	})
}

func TestUnknownVersion(t *testing.T) {
	python := pythonNamed(t, "3.14")
	image, err := os.ReadFile(python.Path)
	testbed.Check(t, err)
	at := bytes.Index(image, append([]byte("xdebugpy"), 0xf0))
	image[at+len("xdebugpy")+2] = 99 // the minor version
	future := python
	future.Path = filepath.Join(t.TempDir(), "python")
	testbed.Check(t, os.WriteFile(future.Path+".new", image, 0o755))
	testbed.Run(t, "cp", future.Path+".new", future.Path) // a file that this process has had open for writing may be busy
	c := scenario(future, "callback")
	c.Env = append(c.Env, homeOf(python)...)
	_, want := park(t, c)
	process := dump(t, want.PID)
	want.Python = nil
	want.Name = ""
	want.check(t, process, leeway{})
	if len(process.Warnings) != 1 || !strings.Contains(process.Warnings[0], "is newer than this pystackx") || !strings.HasPrefix(process.PythonVersion, "3.99.") {
		t.Errorf("version %s, warnings %q", process.PythonVersion, process.Warnings)
	}
}

func TestAlreadyTraced(t *testing.T) {
	strace := testbed.Tool(t, "strace")
	t.Run("asleep", func(t *testing.T) {
		_, want := park(t, command(strace, "-f", "-o", "/dev/null", anyPython().Path, fixture("stacks.py"), "callback"))
		for _, process := range []*report.Process{dump(t, want.PID), dump(t, "--stop", want.PID)} {
			want.check(t, process, leeway{})
			if !strings.Contains(fmt.Sprint(process.Warnings), "traced by strace (pid ") {
				t.Errorf("warnings: %q", process.Warnings)
			}
		}
	})
	t.Run("running", func(t *testing.T) {
		target := testbed.Start(t, command(strace, "-D", "-f", "-o", "/dev/null", anyPython().Path, fixture("busy.py"), "signals"))
		target.Expect("READY", nil)
		testbed.Await(t, "the thread spins", func() bool { return readCounters(t, target).LongestPause > 0 })
		process := dump(t, target.PID())
		spinner := process.Threads[1]
		if names := functions(spinner.Frames); len(names) != 3 || names[2] != "run" || spinner.Unsure == "" || spinner.Frames[2].CFA != 0 || !strings.Contains(fmt.Sprint(process.Warnings), "strace") {
			t.Errorf("want three Python frames with no address, marked unsure: %q %s", process.Warnings, describe(spinner))
		}
	})
}
