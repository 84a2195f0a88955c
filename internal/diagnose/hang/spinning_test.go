package hang

import (
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

func TestSpinningWithTheGIL(t *testing.T) {
	p := python(&thread{TID: 1, KeptGIL: true, CPUSeconds: 3}, waiting(2, wait{Kind: report.OnGIL, OwnerTID: 1}))
	checkHang(t, "spinning[1 2] inferred", p,
		func(p *process) { p.Threads[0].KeptGIL = false },
		func(p *process) { p.Threads[0].CPUSeconds = 0.9 },
		func(p *process) { p.Threads[1].Wait.LongestSeconds = 0.3 })
}

func TestSpinningUnderAWatch(t *testing.T) {
	r := report.New(python(&thread{TID: 1, Progress: report.Spinning}))
	for seconds, want := range map[float64]string{2: "spinning[1]", 0.5: ""} {
		r.WatchSeconds = seconds
		if got := summarise(findingsOf(r, owner.Rules{})); got != want {
			t.Errorf("after %v s: %q, want %q", seconds, got, want)
		}
	}
}
