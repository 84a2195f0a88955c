package hang

import (
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestStandstill(t *testing.T) {
	checkHang(t, "standstill[1 2]", python(asleep(1, wait{Kind: report.OnEvent}), asleep(2, wait{Kind: report.OnQueue})),
		briefly(1), withTimeout(1), withBusyThread, partlyRead,
		func(p *process) { p.HandlesSignals = true },
		func(p *process) { p.ExpectsSignal = true },
		func(p *process) { p.Threads[1].Wait.Shared = true })
}

func TestStandstillGivesWayToADeadlock(t *testing.T) {
	checkHang(t, "deadlock[1 2]", python(asleep(1, onMutexOf(2)), asleep(2, onMutexOf(1))))
}

func TestDormantLoopWhoseTasksWereNotRead(t *testing.T) {
	runner := &thread{TID: 1, AsleepSeconds: 2, Loop: &report.Loop{Dormant: true}}
	checkHang(t, "standstill[1]", python(runner), briefly(0))
}
