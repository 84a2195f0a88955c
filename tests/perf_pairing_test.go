package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

// recordAlternating makes one recording of the kernel's samples, whether or not their Python frames are known.
func recordAlternating(t *testing.T, python testbed.Python, scenario string, size, samples int) folded {
	target := testbed.Start(t, command(python.Path, fixture("alternating.py"), scenario, fmt.Sprint(size)))
	target.Expect("READY", nil)
	stacks := recordAtLength(t, target.PID(), samples, "--perf", "--all-frames")
	testbed.Check(t, target.Process.Kill())
	return stacks
}

// recordAtLength makes one recording, which goes on for that many samples of the main thread once it is under way.
func recordAtLength(t *testing.T, pid, samples int, flags ...any) folded {
	recorder, out := startRecording(t, append(flags, pid)...)
	awaitSamples(t, pid, samples)
	testbed.Check(t, recorder.Process.Signal(os.Interrupt))
	awaitExit(t, recorder, 0)
	return readFolded(t, out)
}

// awaitSamples waits until a thread has had the processor time for that many more samples at 1000 Hz.
func awaitSamples(t *testing.T, tid, samples int) {
	millisecondsRun := func() int {
		var nanoseconds int
		_, err := fmt.Sscan(testbed.ThreadFile(tid, "schedstat"), &nanoseconds)
		testbed.Check(t, err)
		return nanoseconds / 1e6
	}
	start := millisecondsRun()
	testbed.Await(t, "the target has run for long enough", func() bool { return millisecondsRun()-start >= samples })
}

// framesThatOnly matches the Python frames of alternating.py that only ever run one kind of C code.
func framesThatOnly(t *testing.T, kind string) string {
	pattern := kind + `\w* \([^;]*alternating.py`
	for i, line := range strings.Split(readFile(t, fixture("alternating.py")), "\n") {
		if strings.HasSuffix(line, "# "+kind) || strings.HasPrefix(strings.TrimSpace(line), kind) {
			pattern += fmt.Sprintf(`|alternating.py:%d\)`, i+1)
		}
	}
	return "(" + pattern + ")"
}

const (
	inZlib    = `;(deflate|zlib_|PyZlib_)`
	inReplace = `;(unicode_|string_)?replace`
)

func TestPerfPairsOnlyWhatItProves(t *testing.T) {
	t.Parallel()
	pack := framesThatOnly(t, "pack")
	swap := framesThatOnly(t, "swap")
	onEachPython(t, distinct, func(t *testing.T, python testbed.Python) {
		all := folded{}
		for _, scenario := range []string{"functions", "lines", "in_step", "generators"} {
			for stack, count := range recordAlternating(t, python, scenario, 300, 100) {
				all[stack] += count
			}
		}
		// A caller that no reading has seen yet can still mislead, chiefly as a recording begins.
		impossible := all.count(pack + `.*` + inReplace + `|` + swap + `.*` + inZlib)
		if impossible > all.count("")/100 || all.count(pack+`.*`+inZlib) == 0 {
			t.Errorf("%d of %d samples are impossible: %v", impossible, all.count(""), all)
		}
	})
}

func TestPerfKnowsALongCallAndItsCallers(t *testing.T) {
	t.Parallel()
	onEachPython(t, distinct, func(t *testing.T, python testbed.Python) {
		stacks := recordAlternating(t, python, "one_call", 1000000, 200)
		whole := stacks.count(`;<module> \([^;]*:\d+\);(.*;)?one_call \([^;]*:\d+\);(.*;)?pack \([^;]*:\d+\).*` + inZlib)
		if whole == 0 || whole < stacks.count("")*2/3 {
			t.Errorf("%d of %d samples are whole: %v", whole, stacks.count(""), stacks)
		}
	})
}

// Five workers and their caller share one processor, so the caller is nearly always waiting for it.
func TestPerfFindsACallerThatHasNoProcessor(t *testing.T) {
	t.Parallel()
	pid := startProfiled(t, anyPython().Path, "crowded_pool", workersLibrary(t, "-g"))
	stacks := recordAtLength(t, pid, 150, "--perf")
	if under := stacks.count(`;crowded_pool \([^;]*` + inferred + `.*grind`); under <= stacks.count(`grind`)/2 {
		t.Errorf("%d of %d samples are under the call: %v", under, stacks.count(`grind`), stacks)
	}
}
