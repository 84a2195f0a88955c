package tests

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

const callingLibrary = `echo 'static int hidden(int(*f)(void)){return f()+1;} int entry(int(*f)(void)){return hidden(f)+1;}' > lib.c;`

// A mount is a FUSE file system in a mount namespace of its own.
type mount struct {
	dir    string
	daemon *testbed.Target
}

func (m mount) inside(c *exec.Cmd) *exec.Cmd {
	wrapped := exec.Command("nsenter", append([]string{fmt.Sprint("-t", m.daemon.PID()), "-m", "--wd=" + m.dir, c.Path}, c.Args[1:]...)...)
	wrapped.Env = c.Env
	wrapped.Dir = m.dir
	return wrapped
}

func TestMountThatStopsAnswering(t *testing.T) {
	needRoot(t)
	if _, err := os.Stat("/dev/fuse"); err != nil || exec.Command("pkg-config", "fuse3").Run() != nil {
		testbed.Missing(t, "FUSE and its headers")
	}
	t.Parallel()
	built := t.TempDir()
	shell(t, built, callingLibrary+"cc -g -shared -fPIC -o lib.so lib.c; cc -o mount "+fixture("mount.c")+" $(pkg-config --cflags --libs fuse3)")
	test := func(name string, body func(*testing.T, mount, *exec.Cmd)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := mount{dir: t.TempDir()}
			shell(t, m.dir, "mkdir files point; echo 'descend(0)' > files/app.py; for i in $(seq 0 19); do cp "+built+"/lib.so files/lib$i.so; done")
			m.daemon = testbed.Start(t, exec.Command("unshare", "-m", built+"/mount", m.dir+"/files", m.dir+"/point"))
			m.daemon.Expect("MOUNTED", nil)
			body(t, m, command(anyPython().Path, fixture("mounted.py"), m.dir+"/point"))
		})
	}
	start := func(t *testing.T, m mount, c *exec.Cmd) *testbed.Target {
		target := testbed.Start(t, m.inside(c))
		t.Cleanup(func() { _ = m.daemon.Process.Kill() }) // first, or the target might never end
		target.Expect("READY", nil)
		return target
	}
	hang := func(t *testing.T, m mount, operation string) {
		testbed.Check(t, os.WriteFile(m.dir+"/files/hang", []byte(operation), 0o644))
	}
	check := func(t *testing.T, process *report.Process) {
		names := functions(process.Threads[0].Frames)
		if warnings := fmt.Sprint(process.Warnings); strings.Count(fmt.Sprint(names), "descend") != 21 ||
			!strings.Contains(warnings, "/point/") || !strings.Contains(warnings, "does not answer") {
			t.Error(warnings, names)
		}
	}
	test("healthy", func(t *testing.T, m mount, c *exec.Cmd) {
		process := dump(t, start(t, m, c).PID())
		frames := process.Threads[0].Frames
		if len(process.Warnings) > 0 || strings.Count(fmt.Sprint(functions(frames)), "entry hidden") != 20 ||
			!slices.ContainsFunc(frames, func(f report.Frame) bool { return f.Source == "descend(0)" }) {
			t.Error(process.Warnings, describe(process.Threads[0]))
		}
	})
	for operation, flag := range map[string]string{"all": "--stop", "open": "--tree", "read": "--locals"} {
		test(operation, func(t *testing.T, m mount, c *exec.Cmd) {
			pid := start(t, m, c).PID()
			hang(t, m, operation)
			check(t, dump(t, flag, pid))
			testbed.AwaitSyscall(t, pid, inPause)
		})
	}
	// Nothing need be missing here, but pystackx must end.
	test("flush", func(t *testing.T, m mount, c *exec.Cmd) {
		pid := start(t, m, c).PID()
		hang(t, m, "flush")
		mustContain(t, pystackx(t, pid).success(t), "descend")
	})
	test("interpreter", func(t *testing.T, m mount, c *exec.Cmd) {
		python := pythonNamed(t, "debian")
		shell(t, m.dir, "cp "+python.Path+" files/python")
		c.Path = m.dir + "/point/python"
		c.Env = append(c.Env, homeOf(python)...)
		pid := start(t, m, c).PID()
		dump(t, pid) // opening a file drops the pages that the kernel has of it
		hang(t, m, "all")
		check(t, dump(t, pid))
		runCommand(t, m.inside(exec.Command("umount", "--no-canonicalize", "--lazy", m.dir+"/point"))).success(t)
		mustContain(t, pystackx(t, pid).success(t), "descend", "its mount does not answer")
	})
	test("record", func(t *testing.T, m mount, c *exec.Cmd) {
		pid := start(t, m, c).PID()
		hang(t, m, "all")
		if stacks, notes := recorded(t, "--idle", "--duration", "1500ms", pid); stacks.count("descend") == 0 || !strings.Contains(notes, "does not answer") {
			t.Error(notes, stacks)
		}
	})
	test("core", func(t *testing.T, m mount, c *exec.Cmd) {
		target := start(t, m, dumpingCore(t, c))
		testbed.Check(t, target.Process.Signal(syscall.SIGQUIT))
		_ = target.Wait()
		hang(t, m, "all")
		check(t, runCommand(t, m.inside(exec.Command(binary, "core", "--json", coreIn(t, m.dir)))).process(t))
	})
	test("run", func(t *testing.T, m mount, c *exec.Cmd) {
		c.Args = append(c.Args, m.dir+"/files/hang")
		supervisor := start(t, m, supervised(c, "--timeout", "4s"))
		mustContain(t, awaitExit(t, supervisor, 124), "descend", "does not answer")
	})
	test("run obeys SIGTERM", func(t *testing.T, m mount, c *exec.Cmd) {
		c.Args = append(c.Args, m.dir+"/files/hang")
		supervisor := start(t, m, supervised(c))
		testbed.Check(t, supervisor.Process.Signal(syscall.SIGTERM))
		awaitExit(t, supervisor, 128+int(syscall.SIGTERM))
	})
}

// throughLibrary parks a fixture below the two functions of dir/lib.so.
func throughLibrary(python testbed.Python, dir string) *exec.Cmd {
	return command(python.Path, "-c", "from record import truth\nimport ctypes as c\nc.CDLL('"+dir+"/lib.so').entry(c.CFUNCTYPE(c.c_int)(lambda: truth.park()))")
}

// liveAndDead checks the report of a parked process, and then that of its core.
func liveAndDead(t *testing.T, target *testbed.Target, check func(*report.Process)) {
	check(dump(t, target.PID()))
	testbed.Check(t, target.Process.Signal(syscall.SIGQUIT))
	_ = target.Wait()
	check(dump(t, coreIn(t, target.Dir)))
}

func TestDebugFilesAreOpenedAsTheUser(t *testing.T) {
	needRoot(t)
	for mode, readable := range map[string]bool{"700": false, "755": true} {
		dir := openDir(t)
		shell(t, dir, callingLibrary+"mkdir -m "+mode+` other; cc -g -shared -fPIC -o lib.so lib.c
			objcopy --only-keep-debug lib.so other/lib.debug; strip lib.so; objcopy --add-gnu-debuglink=other/lib.debug lib.so; ln -s other/lib.debug .`)
		c := dumpingCore(t, throughLibrary(pythonNamed(t, "debian"), dir))
		c.Dir = dir
		target, _ := park(t, unprivileged(c))
		liveAndDead(t, target, func(process *report.Process) {
			if names := functions(process.Threads[0].Frames); slices.Contains(names, "hidden") != readable || !slices.Contains(names, "entry") {
				t.Error(mode, process.Core, names)
			}
		})
	}
}

func TestOverwrittenLibrary(t *testing.T) {
	for name, c := range map[string]struct{ flags, overwrite string }{
		"cp":            {"-Wl,--build-id", "cp new.so lib.so"},
		"no build id":   {"-Wl,--build-id=none", "cp new.so lib.so"},
		"not truncated": {"-Wl,--build-id", "dd if=new.so of=lib.so conv=notrunc"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			shell(t, dir, callingLibrary+fmt.Sprintf("cc -g -shared -fPIC %[1]s -o lib.so lib.c; cc -g -shared -fPIC %[1]s -Dentry=never_called -o new.so lib.c", c.flags))
			target, want := park(t, dumpingCore(t, throughLibrary(anyPython(), dir)))
			if process := dump(t, want.PID); len(process.Warnings) > 0 || !slices.Contains(functions(process.Threads[0].Frames), "entry") {
				t.Error(process.Warnings, describe(process.Threads[0]))
			}
			shell(t, dir, c.overwrite)
			liveAndDead(t, target, func(process *report.Process) {
				thread := process.Threads[0]
				if slices.Contains(functions(thread.Frames), "never_called") || len(ofKind(thread, report.Python)) != len(want.Python) ||
					!strings.Contains(fmt.Sprint(process.Warnings), "lib.so: the file has been overwritten") {
					t.Error(process.Core, process.Warnings, describe(thread))
				}
			})
		})
	}
}

// A library that is half loaded, or has just been unloaded, differs from its file too.
func TestFreshLibrariesAreNotTakenForOverwritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell(t, dir, callingLibrary+"cc -shared -fPIC -o a.so lib.c; cc -shared -fPIC -Dhidden=other -Wl,-soname,b -o b.so lib.c")
	pid := startProfiled(t, anyPython().Path, "reloading", dir+"/a.so", dir+"/b.so")
	if _, notes := recorded(t, "--perf", "--rate", 1000, "--duration", "300ms", pid); strings.Contains(notes, "overwritten") {
		t.Error(notes)
	}
}

func TestRolledBackSource(t *testing.T) {
	onEachPython(t, distinct, func(t *testing.T, python testbed.Python) {
		const running = "from record import truth\nclass A:\n  @staticmethod\n  def __serve(n):\n    [(lambda: truth.park())() for _ in dict(key='a')]\n" +
			"  def go(self):\n    self.__serve(n='now')\nA().go()\n"
		script := t.TempDir() + "/app.py"
		write := func(text string) {
			testbed.Check(t, os.WriteFile(script, []byte(text), 0o644))
			testbed.Run(t, "touch", "-d", "1 hour ago", script)
		}
		write(running)
		_, want := park(t, command(python.Path, script))
		for _, text := range []string{running, "\n" + running, running[:40], strings.Replace(running, "self.__serve", "self.__purge", 1), strings.Replace(running, "now", "old", 1)} {
			write(text)
			frames := ofKind(dump(t, want.PID).Threads[0], report.Python)
			if slices.ContainsFunc(frames, func(f report.Frame) bool { return f.SourceChanged }) != (text != running) {
				t.Errorf("wrongly judged:\n%s", text)
			}
		}
	})
}
