package tests

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// serve gives a server its socket on loopback as descriptor 3. request returns once the application has one more.
func serve(t *testing.T, c *exec.Cmd) (target *testbed.Target, request func()) {
	needAnyProcess(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testbed.Check(t, err)
	file, err := listener.File()
	testbed.Check(t, err)
	t.Cleanup(func() {
		_ = file.Close()
		_ = listener.Close()
	})
	c.ExtraFiles = []*os.File{file}
	c.Env = append(c.Env, "HOME="+t.TempDir())
	target = testbed.Start(t, c)
	return target, func() {
		connection, err := net.Dial("tcp", listener.Addr().String())
		testbed.Check(t, err)
		t.Cleanup(func() { _ = connection.Close() })
		_, err = connection.Write([]byte("GET / HTTP/1.0\r\n\r\n"))
		testbed.Check(t, err)
		target.Expect("STUCK", nil)
	}
}

func TestGunicornFitsOnTwoScreens(t *testing.T) {
	t.Parallel()
	const requests = 143
	target, request := serve(t, command(testbed.Program(t, "programs", "gunicorn"), "--bind", "fd://3", "--workers", "4", "--threads", "150", "--timeout", "0", "service:app"))
	for range requests {
		request()
	}
	var r *report.Report
	testbed.Await(t, "all workers have started, and all requests sleep", func() bool {
		r = pystackx(t, "--json", "--tree", target.PID()).document(t)
		asleep := 0
		polling := 0
		for _, process := range r.Processes {
			for _, thread := range process.Threads {
				if thread.Wait != nil && thread.Wait.Kind == report.OnSleep && slices.Contains(functions(thread.Frames), "query") {
					asleep++
				}
			}
			if process.ParentPID == target.PID() && strings.HasPrefix(process.Threads[0].Syscall, "epoll") {
				polling++
			}
		}
		return asleep == requests && polling == 4
	})
	text := pystackx(t, "--tree", target.PID()).success(t)
	mustContain(t, text, `\n  4 processes \d+`, fmt.Sprint(`\n`, requests, ` threads .* in process.* sleeping`), `time.sleep\(86400\)`)
	if lines := strings.Count(text, "\n"); lines > 100 || len(r.Findings) > 0 {
		t.Errorf("%d lines, %d findings:\n%s", lines, len(r.Findings), text)
	}
	t.Log(text)
}

func TestGeventShowsEveryStuckRequest(t *testing.T) {
	t.Parallel()
	target, request := serve(t, command(testbed.Program(t, "programs", "python"), fixture("service.py")))
	for range 100 {
		request()
	}
	awaitAsleep(t, target.PID())
	text := pystackx(t, "--tasks", target.PID()).success(t)
	mustContain(t, text, `(?s)\n100 greenlets .* query +\S*service.py:\d+\n +time.sleep\(86400\)`)
	t.Log(text)
}

func TestTreeOfShellsAndRefusals(t *testing.T) {
	t.Parallel()
	needRoot(t)
	// The second child is a zombie, as its parent never waits.
	script := `(true & exec sleep 86400) & "$@" & echo READY; wait`
	target := testbed.Start(t, underShell(script, hanging(anyPython(), "convoy")))
	var r *report.Report
	testbed.Await(t, "the tree is complete", func() bool {
		r = pystackx(t, "--json", "--tree", target.PID()).document(t)
		return len(r.Processes) == 3 && len(r.Warnings) == 1 && len(r.Findings) == 1 && strings.Contains(r.Warnings[0], "zombie")
	})
	for i, process := range r.Processes {
		if len(process.Warnings) > 0 || len(process.Threads[0].Frames) == 0 || (process.ParentPID == target.PID()) != (i > 0) {
			t.Errorf("%+v", process)
		}
	}
	mustContain(t, pystackx(t, "--tree", target.PID()).success(t), `\nProcess \d+  sh -c`, `\n  Process \d+  sleep 86400`, `warning: process \d+ is a zombie`)
	mustContain(t, pystackx(t, "--tree", "--thread", "sleeper", target.PID()).success(t), `^Process \d+  python`)
	pystackx(t, "--tree", "./core").refusal(t, 2, "a core holds only one")
}

func TestCythonFrames(t *testing.T) {
	t.Parallel()
	needAnyProcess(t)
	dir := t.TempDir()
	python := testbed.Program(t, "programs", "python")
	source := absolute(t, "../testdata/extensions/shapes.pyx")
	shell(t, dir, fmt.Sprintf("mkdir pkg; touch pkg/__init__.py; cp %s pkg; %s -m cython -3 pkg/shapes.pyx; cc -O1 -g -shared -fPIC -I%s/../include/python3.12 -o pkg/shapes.so pkg/shapes.c",
		source, python, filepath.Dir(python)))
	c := command(python, "-c", "from pkg import shapes; shapes.do_it()")
	c.Dir = dir
	target := testbed.Start(t, c)
	target.Expect("READY", nil)
	testbed.AwaitSyscall(t, target.PID(), inPause)
	text := pystackx(t, target.PID()).success(t)
	pattern := ""
	for _, name := range []string{"do_it", "cells", "Grid.fill", "wait_here"} {
		marker := name[strings.IndexByte(name, '.')+1:]
		pattern += fmt.Sprintf(` +0x\w+  cy  %s +shapes.pyx:%d .*\n.*# line: %s\n(?:.*  C   (?:builtin_next|PyIter_Next).*\n)?`, name, markedLine(t, source, marker), marker)
	}
	mustContain(t, text, pattern+`.* C   .*pause`)

	// With another file in its place, the names stay and the lines are C's.
	shell(t, dir, "seq 100000 > pkg/shapes.c")
	mustContain(t, pystackx(t, target.PID()).success(t), `cy  do_it +shapes.c:\d+`, `cy  Grid.fill +shapes.c:\d+`)
}

func TestBindingGlueIsFolded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	python := testbed.Program(t, "programs", "python")
	source := absolute(t, "../testdata/extensions/bound.cc")
	shell(t, dir, fmt.Sprintf("c++ -O0 -g1 -shared -fPIC $(%s -m pybind11 --includes) -o bound.so %s", python, source))
	c := command(python, "-c", "import bound, ctypes, record; bound.Engine().run(lambda: ctypes.PyDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, ctypes.PYFUNCTYPE(None)(lambda: record.truth.park())))")
	c.Dir = dir
	_, want := park(t, c)
	text := pystackx(t, want.PID).success(t)
	mustContain(t, text, fmt.Sprintf(`py  <module>.*\n.*C   Engine::run +bound.cc:%d.*\n.*py  <lambda>.*\n.*C   \w*qsort.*\n.*py  <lambda>`, markedLine(t, source, "run")))
	mustContain(t, pystackx(t, "--all-frames", want.PID).success(t), "pybind11::cpp_function::dispatcher", "PyCFuncPtr_call", "ffi_call")
}
