package tests

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pystackx/pystackx/internal/testbed"
)

// These are run by "make bench". They report, and never fail on a time.

type cost struct {
	time      time.Duration
	megabytes float64
}

func median[T time.Duration | float64](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

// compare alternates the commands, so that both meet the same machine. The
// first runs more often, as it is expected to be quicker and so noisier.
func compare(b *testing.B, rounds int, ours, peer []any) (cost, cost) {
	var times [2][]time.Duration
	for range rounds {
		for _, which := range []int{0, 0, 0, 1} {
			args := words([][]any{ours, peer}[which])
			start := time.Now()
			if err := exec.Command(args[0], args[1:]...).Run(); err != nil {
				b.Fatal(args, err)
			}
			times[which] = append(times[which], time.Since(start))
		}
	}
	return cost{median(times[0]), peakMegabytes(b, ours)}, cost{median(times[1]), peakMegabytes(b, peer)}
}

// peakMegabytes asks time(1). A child of this process would be charged this process's own peak.
func peakMegabytes(b *testing.B, args []any) float64 {
	printed := strings.Fields(runCommand(b, exec.Command(testbed.Tool(b, "time"), append([]string{"-f", " %M"}, words(args)...)...)).stderr)
	kilobytes, err := strconv.ParseFloat(printed[len(printed)-1], 64)
	testbed.Check(b, err)
	return kilobytes / 1024
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func reportRatio(b *testing.B, ours, peer cost) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(peer.time)/float64(ours.time), "×faster")
	b.ReportMetric(milliseconds(ours.time), "ms")
	b.ReportMetric(ours.megabytes, "MB")
	b.ReportMetric(milliseconds(peer.time), "peer-ms")
	b.ReportMetric(peer.megabytes, "peer-MB")
}

func startBusy(t testing.TB, python testbed.Python, args ...any) *testbed.Target {
	t.Helper()
	target := testbed.Start(t, command(python.Path, append([]string{fixture("busy.py")}, words(args)...)...))
	target.Expect("READY", nil)
	return target
}

func BenchmarkDump(b *testing.B) {
	spy := testbed.Tool(b, "py-spy")
	stack := testbed.Tool(b, "pystack")
	for _, c := range []struct {
		name            string
		threads, rounds int
		ours, peer      []any
	}{
		{"1-thread/py-spy", 1, 31, nil, []any{spy, "dump", "--native", "--pid"}},
		{"100-threads/py-spy", 100, 21, nil, []any{spy, "dump", "--native", "--pid"}},
		{"1000-threads/py-spy", 1000, 7, nil, []any{spy, "dump", "--native", "--pid"}},
		{"1-thread/pystack", 1, 5, nil, []any{stack, "remote", "--native"}},
		{"100-threads/pystack", 100, 3, nil, []any{stack, "remote", "--native"}},
		{"1-thread-all-frames/pystack", 1, 9, []any{"--all-frames"}, []any{stack, "remote", "--native"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			pid := startBusy(b, pythonNamed(b, "3.12"), "benchmark", c.threads).PID()
			testbed.AwaitSyscall(b, pid, syscall.SYS_READ)
			ours, peer := compare(b, c.rounds, slices.Concat([]any{binary}, c.ours, []any{pid}), append(c.peer, pid))
			reportRatio(b, ours, peer)
		})
	}
}

type counters struct {
	Interruptions, Signals, SignalSum int
	LongestPause                      time.Duration
}

func readCounters(t testing.TB, target *testbed.Target) (c counters) {
	t.Helper()
	_, err := target.Input.Write([]byte("\n"))
	testbed.Check(t, err)
	target.Expect("COUNTERS", &c)
	return c
}

// BenchmarkPause asks a spinning thread for the longest time that it did not run during one dump.
// That includes waiting for a processor, which "true" shows on its own.
func BenchmarkPause(b *testing.B) {
	for _, c := range []struct {
		name   string
		rounds int
		args   []string
	}{
		{"true", 51, []string{"true"}},
		{"pystackx", 51, []string{binary}},
		{"py-spy", 9, []string{testbed.Tool(b, "py-spy"), "dump", "--native", "--pid"}},
		{"pystack", 3, []string{testbed.Tool(b, "pystack"), "remote", "--native"}},
	} {
		b.Run("100-threads/"+c.name, func(b *testing.B) {
			target := startBusy(b, pythonNamed(b, "3.12"), "benchmark", 99, "spinner")
			var pauses []time.Duration
			failed := 0
			for len(pauses) < c.rounds {
				readCounters(b, target)
				err := exec.Command(c.args[0], append(c.args[1:], fmt.Sprint(target.PID()))...).Run()
				// At times py-spy cannot unwind the running thread. It gives up early then, so that pause does not count.
				if err != nil && c.name == "py-spy" && failed < c.rounds {
					failed++
					continue
				}
				testbed.Check(b, err)
				pauses = append(pauses, readCounters(b, target).LongestPause)
			}
			b.ReportMetric(float64(failed), "failed")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(median(pauses)), "ms-paused")
		})
	}
}

// BenchmarkDepth shows whether time is linear in depth: twice the frames should take twice as long.
func BenchmarkDepth(b *testing.B) {
	for _, name := range []string{"3.9", "3.12"} {
		for _, format := range []string{"text", "json"} {
			b.Run(name+"/50000-python-100000-c/"+format, func(b *testing.B) {
				_, half := park(b, scenario(pythonNamed(b, name), "deep", "25000", "50000"))
				_, full := park(b, scenario(pythonNamed(b, name), "deep", "50000", "100000"))
				deep, shallow := compare(b, 3, []any{binary, "--format", format, full.PID}, []any{binary, "--format", format, half.PID})
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(milliseconds(deep.time), "ms")
				b.ReportMetric(deep.megabytes, "MB")
				b.ReportMetric(float64(deep.time)/float64(shallow.time), "×half-depth")
			})
		}
	}
}

// BenchmarkUnstoppable times --stop on a thread that waits in vfork, and so never stops.
func BenchmarkUnstoppable(b *testing.B) {
	_, want := park(b, scenario(pythonNamed(b, "3.12"), "parked_by", "park_in_vfork"))
	stopping, _ := compare(b, 5, []any{binary, "--stop", want.PID}, []any{binary, want.PID})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(stopping.time), "ms")
}

func BenchmarkCore(b *testing.B) {
	python := pythonNamed(b, "3.12")
	small, _ := kernelCore(b, scenario(python, "callback"))
	b.Run("small/pystack", func(b *testing.B) {
		ours, peer := compare(b, 9, []any{binary, "core", small}, []any{testbed.Tool(b, "pystack"), "core", "--native", small, python.Path})
		reportRatio(b, ours, peer)
	})
	large, _ := kernelCore(b, scenario(python, "holding_gigabytes", "4"))
	b.Run("4-GB/small", func(b *testing.B) {
		ours, peer := compare(b, 15, []any{binary, "core", large}, []any{binary, "core", small})
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(ours.time)/float64(peer.time), "×small")
		b.ReportMetric(ours.megabytes, "MB")
	})
	b.Run("4-GB-zstd", func(b *testing.B) {
		testbed.Run(b, "zstd", "-1", "--rm", large)
		start := time.Now()
		b.ReportMetric(peakMegabytes(b, []any{binary, "core", large + ".zst"}), "MB")
		b.ReportMetric(time.Since(start).Seconds(), "s")
		b.ReportMetric(0, "ns/op")
	})
}

// BenchmarkRun alternates a command with itself under "run".
func BenchmarkRun(b *testing.B) {
	for name, plain := range map[string]func() *exec.Cmd{
		"cpu-bound-pytest":             func() *exec.Cmd { return pytest(b, "-k", "computes") },
		"1000-processes-10000-threads": func() *exec.Cmd { return tree("many", "1000", "10000") },
	} {
		b.Run(name, func(b *testing.B) {
			// The machine's noise only ever adds time, and is larger than the overhead, so the best run counts.
			best := [2]time.Duration{time.Hour, time.Hour}
			for range 9 {
				for i, c := range []*exec.Cmd{plain(), supervised(plain())} {
					start := time.Now()
					testbed.Check(b, c.Run())
					best[i] = min(best[i], time.Since(start))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(best[0]), "ms-alone")
			b.ReportMetric(100*(float64(best[1])/float64(best[0])-1), "%overhead")
		})
	}
}

func BenchmarkTriage(b *testing.B) {
	dir := b.TempDir()
	saved := []byte(readFile(b, savedCrash))
	for i := range 10000 {
		testbed.Check(b, os.WriteFile(fmt.Sprint(dir, "/", i, ".json"), saved, 0o644))
	}
	start := time.Now()
	pystackx(b, "triage", dir).success(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(time.Since(start)), "ms/10000-reports")
	b.ReportMetric(float64(len(saved))/1024, "KB/report")
}

func BenchmarkTorch(b *testing.B) {
	// The backward pass starts PyTorch's own threads, whose C++ frames cost more to name.
	script := "import os, torch; x = torch.ones(300, 300, requires_grad=True); (x @ x).sum().backward(); " +
		"os.write(1, b'READY\\n'); os.read(0, 1)"
	target := testbed.Start(b, command(testbed.Program(b, "crashes", "python"), "-c", script))
	target.Expect("READY", nil)
	ours, peer := compare(b, 9, []any{binary, target.PID()}, []any{testbed.Tool(b, "py-spy"), "dump", "--native", "--pid", target.PID()})
	reportRatio(b, ours, peer)
}

func startMany(b *testing.B, what string, count int) int {
	target := testbed.Start(b, command(pythonNamed(b, "3.14").Path, fixture("stalls.py"), "many_"+what, fmt.Sprint(count)))
	target.Expect("STARTED", nil)
	return target.PID()
}

func BenchmarkTasks(b *testing.B) {
	pid := startMany(b, "tasks", 20000)
	for name, ours := range map[string][]any{"20000/asyncio-ps": {binary, "--tasks", pid}, "20000-unasked/asyncio-ps": {binary, pid}} {
		b.Run(name, func(b *testing.B) {
			ours, peer := compare(b, 5, ours, []any{pythonNamed(b, "3.14").Path, "-m", "asyncio", "ps", pid})
			reportRatio(b, ours, peer)
		})
	}
}

// BenchmarkLocals compares ten times the work with once, where each task or thread has a variable of its own.
func BenchmarkLocals(b *testing.B) {
	for what, count := range map[string]int{"tasks": 1000, "threads": 500} {
		few := startMany(b, what, count)
		many := startMany(b, what, 10*count)
		for _, format := range []string{"text", "json", "markdown", "html", "junit"} {
			b.Run(what+"/"+format, func(b *testing.B) {
				args := []any{binary, "--tasks", "--locals", "--format", format}
				large, small := compare(b, 2, append(slices.Clip(args), many), append(slices.Clip(args), few))
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(milliseconds(large.time), "ms")
				b.ReportMetric(float64(large.time)/float64(small.time), "×a-tenth")
			})
		}
	}
}
