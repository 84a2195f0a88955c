package tests

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

// As in Docker. Each limit lets a large ring be locked, and then leaves too little for the other processors.
func TestPerfAsRootWithoutIPCLock(t *testing.T) {
	t.Parallel()
	needRoot(t)
	const largeRing, allowance, smallRing = 4100, 516, 132 // in KB, for each processor
	processors, err := strconv.Atoi(strings.TrimSpace(testbed.Run(t, "getconf", "_NPROCESSORS_ONLN")))
	testbed.Check(t, err)
	pid := startWork(t, anyPython(), "split").PID()
	// The allowance is all of root's, so other recordings may have used it up.
	for _, limit := range []int{largeRing + 100 - allowance*processors, largeRing + 100} {
		out := t.TempDir() + "/profile.folded"
		script := fmt.Sprintf(`ulimit -l %d; exec setpriv --bounding-set=-ipc_lock --inh-caps=-all "$@"`,
			max(limit, smallRing*processors))
		testbed.Await(t, "there is a sample", func() bool {
			r := runCommand(t, exec.Command("sh", "-ec", script, "sh", binary,
				"record", "--perf", "--duration", "0.2", "-o", out, fmt.Sprint(pid)))
			if strings.Contains(r.stderr, "refused") || r.status != 0 && !strings.Contains(r.stderr, "sample") {
				t.Fatalf("%s: %s", script, r.stderr)
			}
			return r.status == 0 && strings.Contains(readFile(t, out), "<module>")
		})
	}
}
