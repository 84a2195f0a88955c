package hang

import (
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestLibrarysThreadsLeftByFork(t *testing.T) {
	waiter := waiting(1, wait{Kind: report.OnFutex})
	waiter.Frames = stack("py:f wait")
	waiter.Frames[1].Module = "/lib/libgomp.so.1"
	p := python(waiter)
	p.Forked = true
	withLibrarysThread := func(p *process) { p.Threads = append(p.Threads, &thread{TID: 2, Frames: waiter.Frames[1:]}) }
	checkHang(t, "left-by-fork[1] inferred", p, notForked, withLibrarysThread)
}

func TestExecutorLeftByFork(t *testing.T) {
	p := python(asleep(1, wait{Kind: report.OnFuture}))
	p.Forked = true
	checkHang(t, "left-by-fork[1] inferred", p, briefly(0), withTimeout(0), withBusyThread)
}
