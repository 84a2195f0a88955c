package render

import (
	"fmt"
	"io"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/pystackx/pystackx/internal/show/redact"
	"github.com/pystackx/pystackx/report"
)

// serverFrames is a stack of the usual depth and mixture. Its sites are new at each call, as each process has its own.
func serverFrames(line int) []report.Frame {
	frames := []report.Frame{c("clone3", libc), c("start_thread", libc), c("thread_run", libpython)}
	for _, python := range []report.Frame{
		py("_bootstrap", stdlib+"threading.py", 1032, "self._bootstrap_inner()"),
		py("_bootstrap_inner", stdlib+"threading.py", 1075, "self.run()"),
		py("run", stdlib+"threading.py", 1012, "self._target(*self._args, **self._kwargs)"),
		py("serve", "/srv/app/server.py", line, "reply = handle(request, timeout=30)"),
		py("wait", stdlib+"threading.py", 355, "waiter.acquire()"),
	} {
		python.Origin = report.FromStandardLibrary
		if python.Function == "serve" {
			python.Origin = report.FromProject
		}
		frames = append(frames, c("method_vectorcall", libpython), c("_PyEval_EvalFrameDefault", libpython), python)
	}
	frames = append(frames, c("acquire_timed", libpython), c("sem_wait", libc), c("futex_wait", libc))
	for i := range frames {
		frames[i].SP = report.Addr(0x7ffd6a1c3000 - 0x40*i)
		frames[i].CFA = frames[i].SP + 0x40
		frames[i].UnwoundBy = report.UnwoundByCFI
	}
	return frames
}

func serverThread(tid int, frames []report.Frame) *report.Thread {
	return &report.Thread{
		TID: tid, Name: fmt.Sprintf("Thread-%d (serve)", tid), State: report.Sleeping, Syscall: "futex",
		Wait: &report.Wait{Kind: report.OnLock, Address: report.Addr(tid)}, Frames: slices.Clone(frames),
	}
}

func manyThreads() *report.Report {
	p := process(1, 0)
	stacks := [][]report.Frame{serverFrames(10), serverFrames(20)}
	for tid := range 1000 {
		p.Threads = append(p.Threads, serverThread(tid+1, stacks[tid%2]))
	}
	return report.New(p)
}

func manyTasks() *report.Report {
	p := process(1, 0, serverThread(1, serverFrames(10)))
	frames := []report.Frame{
		py("handle", "/srv/app/api.py", 5, "await fetch(url)"),
		py("fetch", "/srv/app/api.py", 9, "await asyncio.sleep(1)"),
		py("sleep", stdlib+"asyncio/tasks.py", 665, "return await future"),
	}
	main := &report.Task{ID: 1, Kind: report.Asyncio, Name: "main", Frames: frames[:1]}
	p.Tasks = []*report.Task{main}
	for i := range 20000 {
		id := report.Addr(0x1000 + 0x100*i)
		wait := &report.Wait{Kind: report.OnFuture, Address: id + 0x80}
		p.Tasks = append(p.Tasks, &report.Task{ID: id, Kind: report.Asyncio, Name: fmt.Sprint("Task-", i), Wait: wait, Frames: slices.Clone(frames)})
		main.Awaits = append(main.Awaits, id)
	}
	return report.New(p)
}

func manyProcesses() *report.Report {
	r := report.New()
	r.Tree = true
	for pid := 1; pid <= 256; pid++ {
		p := process(pid, min(pid-1, 1), serverThread(pid, serverFrames(10)))
		for i := range 20 {
			p.Modules = append(p.Modules, report.Module{Path: fmt.Sprintf("/usr/lib/x86_64-linux-gnu/lib%d.so", i), BuildID: "0123456789abcdef"})
		}
		r.Processes = append(r.Processes, p)
	}
	return r
}

func deepStack() *report.Report {
	return report.New(process(1, 0, serverThread(1, slices.Repeat(serverFrames(10), 5000))))
}

// processorTime is steadier than the clock on a busy machine.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func onLargeReports(b *testing.B, run func(*report.Report) error) {
	for _, sample := range []struct {
		name  string
		build func() *report.Report
	}{{"threads", manyThreads}, {"tasks", manyTasks}, {"processes", manyProcesses}, {"deep", deepStack}} {
		b.Run(sample.name, func(b *testing.B) {
			r := sample.build()
			b.ReportAllocs()
			before := processorTime(b)
			for b.Loop() {
				if err := run(r); err != nil {
					b.Fatal(err)
				}
			}
			spent := processorTime(b) - before
			b.ReportMetric(spent.Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

func BenchmarkText(b *testing.B) {
	onLargeReports(b, func(r *report.Report) error { return Text(io.Discard, r, TextOptions{}) })
}

func BenchmarkJSON(b *testing.B) {
	onLargeReports(b, func(r *report.Report) error { return JSON(io.Discard, r) })
}

func BenchmarkMask(b *testing.B) {
	onLargeReports(b, func(r *report.Report) error {
		masker := redact.New()
		masker.LearnEnvironment([]string{"API_TOKEN=c2VjcmV0LXRva2Vu91x7"})
		masker.Mask(r)
		return nil
	})
}
