package hang

import (
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestLoopBlocked(t *testing.T) {
	runner := asleep(1, longSleep)
	runner.Loop = &report.Loop{Busy: true, Tasks: 2}
	checkHang(t, "loop-blocked[1]", python(runner), briefly(0),
		func(p *process) { p.Threads[0].Loop.Busy = false },
		func(p *process) { p.Threads[0].Loop.Tasks = 0 },
		func(p *process) { p.Threads[0].State = report.Stopped })
}
