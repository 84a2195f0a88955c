package tests

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

// startSpinner returns once the thread has left the interpreter for good.
func startSpinner(t testing.TB, python testbed.Python, scenario string, size int) *testbed.Target {
	target := testbed.Start(t, command(python.Path, fixture("stops.py"), scenario, fmt.Sprint(size)))
	target.Expect("SPINNING", nil)
	testbed.Await(t, "it spins", func() bool { return readCounters(t, target).LongestPause > 0 })
	return target
}

// A watchedTarget notes what is done to a process during each stop. It reads one piece at a time, so that all are counted.
type watchedTarget struct {
	native.Target
	process *live.Process
	// delay is added to each read in a stop, so that a budget of time is one of reads, however busy the machine.
	delay time.Duration
	// failure, if set, is what observing any thread but the main one gives.
	failure error

	lock             sync.Mutex
	stopped, holding bool
	stops            []stopWork
}

type stopWork struct {
	all                 bool
	reads, bytes, files int
}

func watch(t *testing.T, pid int) *watchedTarget {
	process, err := live.Open(pid)
	testbed.Check(t, err)
	t.Cleanup(process.Close)
	return &watchedTarget{Target: process, process: process}
}

func (w *watchedTarget) locked(change func()) {
	w.lock.Lock()
	defer w.lock.Unlock()
	change()
}

func (w *watchedTarget) note(work func(*stopWork)) {
	w.locked(func() {
		if w.stopped || w.holding {
			work(&w.stops[len(w.stops)-1])
		}
	})
}

func (w *watchedTarget) Read(addr native.Addr, p []byte) error {
	w.note(func(s *stopWork) {
		s.reads++
		s.bytes += len(p)
		time.Sleep(w.delay)
	})
	return w.Target.Read(addr, p)
}

func (w *watchedTarget) OpenMapped(m native.Mapping) (*os.File, error) {
	w.note(func(s *stopWork) { s.files++ })
	return w.Target.OpenMapped(m)
}

func (w *watchedTarget) Observe(tid int, effort native.Effort, read func(native.Thread)) error {
	if w.failure != nil && tid != w.Process().PID {
		return w.failure
	}
	return w.Target.Observe(tid, effort, func(thread native.Thread) {
		if thread.Paused && !w.holding {
			w.locked(func() {
				w.stopped = true
				w.stops = append(w.stops, stopWork{})
			})
			defer w.locked(func() { w.stopped = false })
		}
		read(thread)
	})
}

func (w *watchedTarget) holdAll() func() {
	release := w.process.HoldAll()
	w.locked(func() {
		w.holding = true
		w.stops = append(w.stops, stopWork{all: true})
	})
	return func() {
		w.locked(func() { w.holding = false })
		release()
	}
}

// inspect names nothing, so that no other goroutine reads while a thread is stopped.
func (w *watchedTarget) inspect(t *testing.T, options inspect.Options) (process *report.Process, spinner *report.Thread) {
	options.Detail = symbolize.AddressesOnly
	process, err := inspect.Process(t.Context(), w, options)
	testbed.Check(t, err)
	if len(process.Threads) != 2 {
		t.Fatalf("%d threads", len(process.Threads))
	}
	return process, process.Threads[1]
}

func usualLimits() *cpython.Limits { return &cpython.Limits{Depth: 3, Length: 300} }

func TestStopEndsWithItsBudget(t *testing.T) {
	for _, scenario := range []string{"deep_in_c", "scattered"} {
		t.Run(scenario, func(t *testing.T) {
			w := watch(t, startSpinner(t, anyPython(), scenario, 200).PID())
			w.delay = time.Millisecond
			process, spinner := w.inspect(t, inspect.Options{Locals: usualLimits()})
			if len(w.stops) == 0 || slices.ContainsFunc(w.stops, func(s stopWork) bool { return s.reads > 11 || s.files > 0 }) {
				t.Errorf("stops of 10 ms, at 1 ms for a read: %+v", w.stops)
			}
			if spinner.Unsure == "" || !strings.Contains(fmt.Sprint(process.Warnings), "before all its variables") {
				t.Errorf("not marked as partial: %q, %q", spinner.Unsure, process.Warnings)
			}
			if frames := ofKind(spinner, report.Python); len(frames) < 200 && !strings.Contains(spinner.Unsure, "could not be stopped") {
				t.Errorf("only %d Python frames: %s", len(frames), spinner.Unsure)
			}
			for _, frame := range spinner.Frames {
				if slices.ContainsFunc(frame.Locals, func(l report.Local) bool { return strings.Contains(l.Value, "unreadable") }) {
					t.Fatalf("what was not copied is shown as damaged: %v", frame.Locals)
				}
			}
		})
	}
}

func TestHoldEndsWithItsBudget(t *testing.T) {
	w := watch(t, startSpinner(t, anyPython(), "scattered", 200).PID())
	w.delay = 5 * time.Millisecond
	process, _ := w.inspect(t, inspect.Options{Locals: usualLimits(), HoldAll: w.holdAll})
	if !w.stops[0].all || slices.ContainsFunc(w.stops, func(s stopWork) bool { return s.reads > 82 || s.files > 0 }) {
		t.Errorf("holds of 400 ms, at 5 ms for a read: %+v", w.stops)
	}
	if !strings.Contains(fmt.Sprint(process.Warnings), "a little later") {
		t.Errorf("warnings: %q", process.Warnings)
	}
}

func TestHeapIsNotSearchedInAHold(t *testing.T) {
	onEachPython(t, func(p testbed.Python) bool { return p.Greenlet && distinct(p) }, func(t *testing.T, python testbed.Python) {
		w := watch(t, startSpinner(t, python, "greenlets_in_a_heap", 100_000).PID())
		process, _ := w.inspect(t, inspect.Options{Tasks: true, HoldAll: w.holdAll})
		if len(process.Tasks) != 1 || len(process.Warnings) > 0 {
			t.Errorf("%d tasks; %q", len(process.Tasks), process.Warnings)
		}
		if !w.stops[0].all || slices.ContainsFunc(w.stops, func(s stopWork) bool { return s.bytes > 1<<20 || s.files > 0 }) {
			t.Errorf("with lists of over 5 MB: %+v", w.stops)
		}
	})
}

// The collector's youngest list changes between any two reads.
func TestYoungGreenletIsFoundInABusyHeap(t *testing.T) {
	t.Parallel()
	onEachPython(t, func(p testbed.Python) bool { return p.Greenlet && distinct(p) }, func(t *testing.T, python testbed.Python) {
		target := testbed.Start(t, command(python.Path, fixture("stops.py"), "young_greenlet_among_garbage", "20"))
		target.Expect("CHURNING", nil)
		for range 20 {
			if process := dump(t, "--tasks", target.PID()); len(process.Tasks) != 1 {
				t.Errorf("%d tasks; %q", len(process.Tasks), process.Warnings)
			}
		}
	})
}

func TestTasksInAHold(t *testing.T) {
	onEachPython(t, func(p testbed.Python) bool { return from(308)(p) && distinct(p) }, func(t *testing.T, python testbed.Python) {
		var want taskAccount
		pid, _ := parkedAndDumped(t, python.Path, "tasks.py", "", "TASKS", &want)
		want.check(t, dump(t, "--stop", "--tasks", pid), report.Asyncio)
		mustContain(t, pystackx(t, "--stop", "--tasks", "--locals", pid).success(t), `(?s)Task "worker-2".*arg number = 2\n`)
	})
}

// The copy must hold all that formatting wants, or a stopped thread's values would differ from a sleeping one's.
func TestLocalsFromACopy(t *testing.T) {
	onEachPython(t, nil, func(t *testing.T, python testbed.Python) {
		pid, _ := parkedAndDumped(t, python.Path, "values.py", "outer", "VALUES", nil)
		for _, length := range []int{25, 10000} {
			want, _ := innermostLocals(dump(t, "--locals-length", length, pid))
			process := dump(t, "--stop", "--locals-length", length, pid)
			if got, _ := innermostLocals(process); len(want) == 0 || fmt.Sprint(got) != fmt.Sprint(want) || len(process.Warnings) > 0 {
				t.Errorf("%q\n%.2000v\nwant\n%.2000v", process.Warnings, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
	})
}

// How much a stop has time for depends on the machine. What is shown must be right, and what is not must be owned up to.
func TestDeepRunningThread(t *testing.T) {
	const depth = 5000
	onEachPython(t, func(p testbed.Python) bool { return p == anyPython() || p.Name == "3.9" }, func(t *testing.T, python testbed.Python) {
		process := dump(t, "--locals", startSpinner(t, python, "deep", depth).PID())
		spinner := threadOf(t, process, "spinner")
		frames := slices.DeleteFunc(ofKind(spinner, report.Python), func(f report.Frame) bool { return f.Function != "deep" })
		if len(frames) != depth+1 {
			t.Fatalf("%d frames: %s", len(frames), spinner.Unsure)
		}
		for i, frame := range frames {
			lacking := len(frame.Locals) == 0 || frame.Locals[0].Value == "<not read in time>"
			if lacking && len(process.Warnings) == 0 || !lacking && frame.Locals[0].Value != fmt.Sprint(depth-i) {
				t.Fatalf("frame %d has %v; %q", i, frame.Locals, process.Warnings)
			}
		}
	})
}

func TestFailureToObserveIsNoExit(t *testing.T) {
	w := watch(t, startSpinner(t, anyPython(), "deep", 1).PID())
	w.failure = syscall.EMFILE
	for _, options := range []inspect.Options{{}, {HoldAll: w.holdAll}} {
		process, spinner := w.inspect(t, options)
		if spinner.Unsure != "it could not be read" || !strings.Contains(fmt.Sprint(process.Warnings), "too many open files") {
			t.Errorf("%q, %q", spinner.Unsure, process.Warnings)
		}
	}
}

// BenchmarkLongestPause asks a thread that is costly to read for the longest time that it did not run during any of some dumps.
func BenchmarkLongestPause(b *testing.B) {
	for _, c := range []struct {
		python, scenario string
		size             int
		flags            string
	}{
		{"3.12", "deep", 100_000, "--stop=false"},
		{"3.12", "deep", 100_000, "--locals"},
		{"3.9", "deep", 100_000, "--locals"},
		{"3.9", "deep", 10_000, "--stop=false"},
		{"3.12", "big_ints", 900, "--locals"},
		{"3.12", "scattered", 20_000, "--locals"},
		{"3.12", "large_values", 2_000_000, "--locals"},
		{"3.12", "large_values", 2_000_000, "--locals-length=1000000"},
		{"3.9", "deep", 100_000, "--stop --locals"},
		{"3.12", "greenlets_in_a_heap", 5_000_000, "--stop --tasks"},
		{"3.12", "tasks", 50_000, "--stop --tasks"},
	} {
		b.Run(fmt.Sprintf("%s/%s-%d/%s", c.python, c.scenario, c.size, c.flags), func(b *testing.B) {
			const rounds = 3
			target := startSpinner(b, pythonNamed(b, c.python), c.scenario, c.size)
			args := []any{"--json", target.PID()}
			for flag := range strings.FieldsSeq(c.flags) {
				args = append(args, flag)
			}
			var longest, total time.Duration
			partial := 0
			for range rounds {
				readCounters(b, target)
				start := time.Now()
				output := pystackx(b, args...)
				total += time.Since(start)
				longest = max(longest, readCounters(b, target).LongestPause)
				if process := output.process(b); len(process.Warnings) > 0 || threadOf(b, process, "spinner").Unsure != "" {
					partial++
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(longest), "ms-paused")
			b.ReportMetric(milliseconds(total/rounds), "ms")
			b.ReportMetric(float64(partial)/rounds, "partial")
		})
	}
}
