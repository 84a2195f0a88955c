package render

import (
	"fmt"
	"slices"
	"time"

	"github.com/pystackx/pystackx/report"
)

const (
	libc      = "/usr/lib/libc.so.6"
	libpython = "/usr/lib/libpython3.12.so"
	extension = "/app/_fast.cpython-312-x86_64-linux-gnu.so"
	stdlib    = "/usr/lib/python3.12/"
	installed = stdlib + "site-packages/"
)

func py(function, file string, line int, source string, locals ...report.Local) report.Frame {
	site := &report.Site{Kind: report.Python, Function: function, File: file, Line: line, Source: source}
	return report.Frame{Site: site, Locals: locals}
}

func c(function, module string) report.Frame {
	role := map[string]report.Role{libc: report.System, libpython: report.Interpreter}[module]
	site := &report.Site{Kind: report.Native, Function: function, Module: module, Role: role, Offset: 0x1a2b}
	return report.Frame{Site: site, Eval: function == "_PyEval_EvalFrameDefault"}
}

func with(f report.Frame, change func(*report.Frame)) report.Frame {
	change(&f)
	return f
}

// thread puts frames below those with which a Python thread starts, and gives each an address.
func thread(tid int, name string, frames ...report.Frame) *report.Thread {
	start := []report.Frame{
		c("clone3", libc), c("start_thread", libc), c("thread_run", libpython), c("_PyEval_EvalFrameDefault", libpython),
	}
	t := &report.Thread{TID: tid, Name: name, State: report.Sleeping, Frames: append(start, frames...)}
	t.StackBase = 0x7ffd6a1c3020
	for i := range t.Frames {
		t.Frames[i].CFA = t.StackBase - report.Addr(0x40*i)
	}
	return t
}

func waiter(tid int, name string, wait *report.Wait, frames ...report.Frame) *report.Thread {
	inner := []report.Frame{
		c("method_vectorcall", libpython), c("acquire_timed", libpython), c("sem_wait", libc), c("futex_wait", libc),
	}
	t := thread(tid, name, slices.Concat(frames, inner)...)
	t.Syscall = "futex"
	t.Wait = wait
	return t
}

func process(pid, parent int, threads ...*report.Thread) *report.Process {
	return &report.Process{
		PID: pid, ParentPID: parent, PythonVersion: "3.12.8", Threads: threads,
		Command: []string{"/usr/bin/python3", "/srv/releases/2026-01-01/application/server.py", "--workers", "4"},
	}
}

func work() report.Frame { return py("work", "/app/pool.py", 12, "with lock:") }

func groupsSample() *report.Report {
	threads := []*report.Thread{waiter(100, "MainThread", &report.Wait{Kind: report.OnJoin, OwnerTID: 101}, work())}
	for _, tid := range []int{101, 102, 103, 105, 107, 108, 110, 112} {
		wait := &report.Wait{Kind: report.OnLock, OwnerTID: 130, Inferred: true, Timed: tid == 101}
		threads = append(threads, waiter(tid, fmt.Sprint("worker-", tid), wait, work()))
	}
	// It differs from the other workers only in plumbing.
	threads[3].Frames = slices.Delete(threads[3].Frames, 5, 6)
	busy := thread(130, "计算\x1b[2J", py("计算", "/app/模块.py", 3, "\twhile True: pass"), c("multiply", extension))
	busy.State = report.Running
	busy.GIL = report.Holding
	busy.Collecting = true
	queued := thread(131, "queued", work(), c("take_gil", libpython), c("pthread_cond_timedwait", libc))
	queued.GIL = report.Waiting
	reader := thread(132, "", py("fetch", stdlib+"socket.py", 720, "return self._sock.recv_into(b)"), c("recv", libc))
	reader.Syscall = "recvfrom"
	reader.Wait = &report.Wait{Kind: report.OnSocket, Name: "10.0.0.1:443", Timed: true}
	native := &report.Thread{TID: 133, Syscall: "epoll_wait", Frames: []report.Frame{
		c("clone3", libc), c("event_loop", extension), c("epoll_wait", libc),
	}}
	orphan := waiter(120, "orphan", &report.Wait{Kind: report.OnLock, OwnerGone: true}, work())
	p := process(100, 1, append(threads, orphan, busy, queued, reader, native)...)
	p.Collecting = true
	p.FreeThreaded = true
	p.Warnings = []string{"a library has been replaced on disk since it was loaded, so its frames have no names"}
	return report.New(p)
}

func foldingSample() *report.Report {
	var varied []report.Frame
	for line := range 210 {
		varied = append(varied, py("step", "/app/long.py", line+1, ""))
	}
	walk := py("walk", "/app/tree.py", 8, "visit(node)")
	visit := py("visit", "/app/tree.py", 3, "walk(node)")
	runner := py("pytest_runtest_call", installed+"_pytest/runner.py", 174, "item.runtest()")
	return report.New(process(100, 1,
		thread(100, "one", slices.Repeat([]report.Frame{walk}, 1200)...),
		thread(101, "two", slices.Repeat([]report.Frame{walk, visit}, 40)...),
		thread(102, "test", runner, c("builtin_exec", libpython), runner, py("test_it", "/app/test_it.py", 4, "run()")),
		thread(103, "varied", varied...),
	))
}

func doubtsSample() *report.Report {
	null := report.Addr(0)
	doubtful := thread(100, "MainThread",
		with(py("main", "/app/main.py", 9, "run()"), func(f *report.Frame) { f.SourceChanged = true }),
		with(c("before_gap", extension), func(f *report.Frame) {
			f.Gap = true
			f.UnwoundBy = report.UnwoundByScan
		}),
		with(c("stale", extension), func(f *report.Frame) { f.Unverified = true }),
		with(c("helper", extension), func(f *report.Frame) {
			f.Inlined = true
			f.File = "/src/fast.c"
			f.Line = 40
		}),
		c("", extension),
		with(c("", libc), func(f *report.Frame) { f.SignalFrame = true }),
		with(c("", ""), func(f *report.Frame) { f.PC = &null }),
	)
	doubtful.Incomplete = true
	doubtful.InGreenlet = true
	doubtful.Unsure = "the thread kept changing its frames while it was read, and did not settle"
	cython := func(generated string) report.Frame {
		return with(c("fast.solve", extension), func(f *report.Frame) {
			f.File = "fast.pyx"
			f.Line = 7
			f.Generated = &report.Generated{Function: generated}
		})
	}
	bound := thread(101, "bound",
		py("call", "/srv/releases/2026-01-01/application/views/reports/monthly/index.py", 2,
			"return fast.solve(first_argument, second_argument, third_argument, fourth_argument)"),
		cython("__pyx_pw_4fast_1solve"), cython("__pyx_pf_4fast_solve"), c("pybind11::cpp_function::dispatcher", extension),
		c("solver::Matrix<double, std::allocator<double>>::multiply_in_place(solver::Matrix const&)", extension),
	)
	return report.New(process(100, 1, doubtful, bound))
}

func localsSample() *report.Report {
	var threads []*report.Thread
	for i, job := range []string{"1", "2", "1"} {
		locals := []report.Local{{Name: "job", Value: job, Argument: true}, {Name: "text", Value: "'<b>`a`\n&'"}}
		threads = append(threads, waiter(100+i, "worker", nil, py("work", "/app/pool.py", 12, "wait()", locals...)))
	}
	return report.New(process(100, 1, threads...))
}

func tasksSample() *report.Report {
	task := func(id report.Addr, name, function string, awaits ...report.Addr) *report.Task {
		frames := []report.Frame{py(function, "/app/api.py", 5, "await next_step()")}
		return &report.Task{ID: id, Kind: report.Asyncio, Name: name, Awaits: awaits, Frames: frames}
	}
	p := process(100, 1, waiter(100, "MainThread", nil, work()))
	idle := process(200, 1)
	p.Tasks = []*report.Task{task(1, "main", "main", 2, 3, 4, 5, 99), task(6, "", "watch", 1), task(7, "", "switch")}
	p.Tasks[2].Kind = report.Greenlet
	p.Tasks[2].Unsure = "it ran while it was read"
	for id := range report.Addr(4) {
		p.Tasks = append(p.Tasks, task(id+2, fmt.Sprint("Task-", int(id)), "fetch"))
	}
	idle.Tasks = []*report.Task{}
	return report.New(p, idle)
}

func treeSample() *report.Report {
	r := report.New(process(100, 1, waiter(100, "MainThread", &report.Wait{Kind: report.OnChild, OwnerPID: 101}, work())))
	for pid := 101; pid <= 104; pid++ {
		wait := &report.Wait{Kind: report.OnLock, OwnerTID: pid + 100}
		child := process(pid, 100, waiter(pid, "MainThread", wait,
			py("run", stdlib+"multiprocessing/process.py", 108, "self._target()"), work(),
			py("get", stdlib+"queue.py", 171, "self.not_empty.wait()")))
		child.Warnings = []string{"no symbols for libfast.so"}
		r.Processes = append(r.Processes, child)
	}
	r.Processes = append(r.Processes, &report.Process{PID: 300, ParentPID: 104, Executable: "/bin/sleep"})
	r.Tree = true
	r.Warnings = []string{"process 400 may not be read"}
	return r
}

func findingsSample() *report.Report {
	r := report.New(process(100, 1, waiter(100, "MainThread", &report.Wait{Kind: report.OnMutex, OwnerTID: 101}, work())))
	line := work()
	native := c("flush", extension)
	deadlock := &report.Finding{
		Kind: report.Deadlock, Summary: "14 threads wait for each other", Queued: 2, Inferred: true, Confirmed: true,
		Steps: []report.Step{{Summary: "thread 100 waits for a Lock, held by thread 101", PythonFrame: &line, Frame: &native}},
	}
	for tid := 101; tid < 114; tid++ {
		deadlock.Steps = append(deadlock.Steps, report.Step{Summary: fmt.Sprint("thread ", tid, " waits for the next")})
	}
	r.Findings = []*report.Finding{deadlock}
	for _, kind := range []report.FindingKind{report.OrphanedLock, report.FullPipe, "newer", report.Contention, "", ""} {
		r.Findings = append(r.Findings, &report.Finding{Kind: kind, Summary: "a summary"})
	}
	return r
}

func crashSample() *report.Report {
	line := work()
	native := c("parse<char>", extension)
	address := report.Addr(8)
	p := process(100, 1, thread(101, "worker", line, native), thread(100, "", line, native), thread(102, "", line, native))
	p.Crash = &report.Crash{
		TID: 101, Signal: "SIGSEGV", Address: &address, Kind: report.NullDereference, Signature: "0123456789ab",
		Title: "null dereference in parse<char>, called from work", Frame: &native, PythonFrame: &line,
		Test: `tests/test_it.py::test_parse["a&b"]`, Worker: "gw0", PythonException: "ValueError: `x`",
		Message: "fast.c:40: parse: Assertion `length > 0 && length < capacity' failed.",
		Cycle:   []string{"parse", "expand"}, Repeats: 12000,
	}
	return report.New(p)
}

func hangSample() *report.Report {
	r := report.New(process(100, 1, waiter(100, "MainThread", nil, work())))
	line := work()
	r.Hang = &report.Hang{
		Reason: report.IdleTimeout, Seconds: 90.04, Title: "stuck in work", Signature: "ba9876543210",
		Stuck: []report.Stuck{{PID: 100, Test: "tests/test_it.py::test_pool", PythonFrame: &line}},
	}
	return r
}

func triageSample() *report.Triage {
	yes := true
	no := false
	seen := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	return &report.Triage{Groups: []*report.Group{
		{
			Signature: "0123456789ab", Title: "null dereference in parse", Count: 1200, Known: &no,
			Tests: []string{"a", "b", "c", "d", "e"}, Reports: []string{"1.json", "2.json"},
			FirstSeen: seen, LastSeen: seen.Add(time.Hour),
		},
		{Signature: "ba9876543210", Title: "stuck in work", Count: 2, Known: &yes, Reports: []string{"3.json"}},
		{Signature: "longer-than-the-column", Title: "abort", Count: 1234567, Reports: []string{"4.json"}},
	}}
}
