package tests

import (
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

// A glibc is one of the releases that scripts/install-glibcs unpacks, with an interpreter and helpers that run on it.
type glibc struct {
	python testbed.Python
	dir    string
}

// The helpers are linked to that release, or they would ask for the symbol versions of this machine's.
const glibcScript = `
mkdir bin; ln -s "$prefix/lib" lib; cp -a "$release/lib" glibc
[ -z "$stripped" ] || find glibc -type f -name 'lib[cp]*' -exec strip {} +
cp "$python" bin/python
"$patchelf" --set-interpreter "$PWD/glibc/ld-linux-x86-64.so.2" --force-rpath --set-rpath "$PWD/glibc:$prefix/lib" bin/python
flags="-O2 -g -shared -fPIC -nodefaultlibs -Wl,--no-as-needed"
libraries="glibc/libpthread.so.0 glibc/libc.so.6 lib/libgcc_s.so.1"
cc -O2 -g -fPIC -r -o truth.o "$testdata"/truth/*.c
objcopy --weaken truth.o  # it also calls functions that old releases lack
cc $flags -o truth.so truth.o $libraries
echo 'extern "C" long syscall(long, ...); extern "C" int memfd_create(char *n, int f) { return syscall(319, n, f); }' >memfd.cc
c++ $flags -o crashes.so memfd.cc "$testdata/crashes.cc" lib/libstdc++.so.6 $libraries
bin/python -c 'print(open("/proc/self/maps").read())' | grep -q "$PWD/glibc/libc[.-]"
`

func prepareGlibc(t *testing.T, release, stripped string) glibc {
	installed := filepath.Join(testbed.CacheDir(), "glibcs")
	if _, err := os.Stat(filepath.Join(installed, release, ".wanted")); err != nil {
		testbed.Missing(t, "glibc "+release+", from scripts/install-glibcs")
	}
	testbed.Tool(t, "c++")
	g := glibc{pythonNamed(t, "3.12"), t.TempDir()}
	shell(t, g.dir, fmt.Sprintf("prefix=%q python=%q release=%q patchelf=%q testdata=%q stripped=%q",
		g.python.Prefix, g.python.Path, filepath.Join(installed, release),
		installed+"/patchelf/env/bin/patchelf", absolute(t, "../testdata"), stripped)+glibcScript)
	g.python.Path = g.dir + "/bin/python"
	return g
}

func (g glibc) hanging(python testbed.Python, args ...string) *exec.Cmd {
	c := hanging(python, args...)
	c.Env = append(c.Env, "TRUTH="+g.dir+"/truth.so")
	return c
}

func TestOtherGlibcs(t *testing.T) {
	t.Parallel()
	testbed.FullSuiteOnly(t, "it needs other releases of glibc")
	if onARM64 {
		testbed.Missing(t, "x86-64, for which the other releases of glibc are installed")
	}
	// Each bug must have the signature that it has on this machine's own glibc.
	crashes := append(crashCases(), crashCase{name: overflowOnThread, signal: "SIGSEGV", kind: report.StackOverflow})
	python := pythonNamed(t, "3.12")
	signatures := map[string]string{}
	for _, crash := range crashes {
		if crash.applies == nil || crash.applies(python) {
			signatures[crash.name] = dump(t, coreOf(t, crashing(t, python, false, crash.name))).Crash.Signature
		}
	}
	// Red Hat keeps the symbol tables of its libraries, and Debian strips them. That matters only inside them.
	for _, c := range []struct{ release, stripped string }{
		{"2.17", ""}, {"2.17", "-stripped"}, {"2.28", ""}, {"2.28", "-stripped"}, {"newest", ""},
	} {
		t.Run(c.release+c.stripped, func(t *testing.T) {
			t.Parallel()
			g := prepareGlibc(t, c.release, c.stripped)
			t.Run("waits", func(t *testing.T) { checkWaits(t, g.python, g.hanging) })
			t.Run("pid 1", func(t *testing.T) { checkHealthyJoinAsPID1(t, g.python, g.hanging) })
			for _, hang := range hangCases() {
				if c.stripped == "" || strings.Contains(hang.args, "mutex") || strings.Contains(hang.args, "c_join") {
					t.Run(hang.args, func(t *testing.T) { g.checkHang(t, hang) })
				}
			}
			for _, crash := range crashes {
				if signature := signatures[crash.name]; signature != "" && (c.stripped == "" || crash.signal == "SIGABRT") {
					t.Run(crash.name, func(t *testing.T) { g.checkCrash(t, crash, signature) })
				}
			}
		})
	}
}

// The cores are the kernel's, as gdb's gcore leaves out a stack that has its guard inside its mapping.
func (g glibc) checkHang(t *testing.T, hang hangCase) {
	start := func(python testbed.Python, args ...string) *exec.Cmd {
		return dumpingCore(t, g.hanging(python, args...))
	}
	hang.run(t, g.python, start, func(t *testing.T, target *testbed.Target) string {
		testbed.Check(t, syscall.Tgkill(target.PID(), target.PID(), syscall.SIGQUIT))
		_ = target.Wait()
		return coreIn(t, target.Dir)
	})
}

const overflowOnThread = "overflow_on_thread"

func (g glibc) checkCrash(t *testing.T, crash crashCase, signature string) {
	faulthandlers := []string{""}
	if slices.Contains([]string{"null_read", "ping", "double_free", "first_abort", overflowOnThread}, crash.name) {
		faulthandlers = append(faulthandlers, "1")
	}
	if crash.name == "string_at" {
		crash.address = "0x[01]" // some versions of strlen round their argument down
	}
	for _, faulthandler := range faulthandlers {
		c := command(g.python.Path, fixture("crash.py"), g.dir+"/crashes.so", crash.name)
		// Old releases would write their last words to the terminal.
		c.Env = append(c.Env, "PYTHONFAULTHANDLER="+faulthandler, "LIBC_FATAL_STDERR_=1", smallThreadStack)
		process := dump(t, coreOf(t, c))
		if crash.name != overflowOnThread { // its Python frames are not those of the others
			crash.check(t, process)
		}
		if process.Crash.Kind != crash.kind || process.Crash.Signature != signature {
			t.Errorf("got %+v, want the kind %q and the signature %s", process.Crash, crash.kind, signature)
		}
	}
}

func TestHealthyJoinAsPID1(t *testing.T) {
	t.Parallel()
	checkHealthyJoinAsPID1(t, anyPython(), hanging)
}

// In a container thread ids are as small as the states that locks and joins sleep on.
func checkHealthyJoinAsPID1(t *testing.T, python testbed.Python, start hangStarter) {
	needRoot(t)
	inner := start(python, "healthy_join")
	c := exec.Command("unshare", append([]string{"--pid", "--fork", "--kill-child"}, inner.Args...)...)
	c.Env = inner.Env
	target, _ := startHang(t, c)
	pid := pystackx(t, "--json", "--tree", target.PID()).document(t).Processes[1].PID
	testbed.Await(t, "the main thread joins", func() bool {
		awaitAsleep(t, threadIDs(pid)...)
		wait := threadOf(t, dump(t, pid), pid).Wait
		return wait != nil && wait.Kind != report.OnSleep && wait.Kind != report.OnGIL
	})
	r := pystackx(t, "--json", pid).document(t)
	threads := r.Processes[0].Threads
	sleeper := slices.IndexFunc(threads, func(t *report.Thread) bool { return t.Wait != nil && t.Wait.Kind == report.OnSleep })
	if sleeper < 0 {
		t.Fatal("no thread sleeps")
	}
	if wrong := wrongWaits(t, r, map[string]report.Wait{
		fmt.Sprint(pid): {Kind: report.OnJoin, OwnerTID: threads[sleeper].TID}, "t0": {Kind: report.OnMutex, OwnerTID: pid},
	}); wrong != nil {
		t.Error(wrong)
	}
}
