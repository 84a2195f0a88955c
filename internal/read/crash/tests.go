package crash

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
)

const (
	testVariable   = "PYTEST_CURRENT_TEST"
	workerVariable = "PYTEST_XDIST_WORKER"
)

// CurrentTest returns pytest's or unittest's id for the test that is running, and the xdist worker.
func CurrentTest(p *capture.Process, threads []*capture.Thread) (test, worker string) {
	values := p.Getenv(testVariable, workerVariable)
	test = values[testVariable]
	worker = values[workerVariable]
	for _, phase := range []string{" (setup)", " (call)", " (teardown)"} {
		if id, found := strings.CutSuffix(test, phase); found {
			return id, worker
		}
	}
	for _, thread := range threads {
		hasSureFrames := thread.Unsure == "" && len(thread.Chains) > 0
		if test == "" && thread.TID == p.Info.PID && hasSureFrames {
			test = currentTestCase(p, thread.Chains[0].Frames)
		}
	}
	return test, worker
}

// inTestCase reports whether the main thread is in one of unittest's tests.
func inTestCase(p *capture.Process) bool {
	frames, _ := p.Glimpse(p.Info.PID)
	return currentTestCase(p, frames) != ""
}

// currentTestCase names the outermost, since a test may run others. frames has the innermost first.
func currentTestCase(p *capture.Process, frames []cpython.Frame) string {
	const blocks = 16
	for _, frame := range slices.Backward(frames) {
		if !known.RunsTestCase(frame.Code.File, frame.Code.Name) {
			continue
		}
		objects := p.Python.Objects(native.NewSnapshot(p.Space, blocks))
		for _, self := range objects.InFrame(&frame, "self") {
			for _, method := range objects.Follow(self, "_testMethodName") {
				return objects.FullClass(self) + "." + objects.Text(method)
			}
		}
	}
	return ""
}
