package hang

import (
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestConnectionsExhausted(t *testing.T) {
	connects := wait{Kind: report.OnConnection, Lock: lockA, Timed: true}
	checkHang(t, "pool-exhausted[1 2 3]", python(asleep(1, longSleep, lockA), asleep(2, connects), asleep(3, connects)),
		briefly(0),
		func(p *process) { p.Threads[0].Wait.LeftSeconds = 1 },
		func(p *process) { p.Threads = p.Threads[:2] })
	checkHang(t, "pool-exhausted[2 3] inferred", python(asleep(2, connects), waiting(3, connects)), briefly(0))
}

func TestWorkersExhausted(t *testing.T) {
	p := python(asleep(1, queuedJob), asleep(2, queuedJob), asleep(3, queuedJob), worker(4, longSleep))
	checkHang(t, "pool-exhausted[4 1 2 3]", p, briefly(3), partlyRead)
}

func TestSemaphoreExhausted(t *testing.T) {
	limited := wait{Kind: report.OnSemaphore, Lock: lockA}
	p := python(asleep(1, limited), asleep(2, limited), asleep(3, limited), asleep(4, longSleep, lockA))
	checkHang(t, "pool-exhausted[4 1 2 3]", p, briefly(3), func(p *process) { p.Threads[3].Holds = nil })
}
