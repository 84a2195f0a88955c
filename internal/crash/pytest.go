package crash

import (
	"strings"

	"github.com/pystackx/pystackx/internal/capture"
)

const testVariable, workerVariable = "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER"

// CurrentTest returns pytest's node id for the test that is running, and the xdist worker.
func CurrentTest(p *capture.Process) (test, worker string) {
	values := p.Getenv(testVariable, workerVariable)
	test, worker = values[testVariable], values[workerVariable]
	for _, phase := range []string{" (setup)", " (call)", " (teardown)"} {
		if id, found := strings.CutSuffix(test, phase); found {
			return id, worker
		}
	}
	return test, worker
}
