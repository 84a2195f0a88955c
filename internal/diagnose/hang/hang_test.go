package hang

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

func drawWait(t *rapid.T) *wait {
	small := func(label string) int { return rapid.IntRange(0, 3).Draw(t, label) }
	kinds := []report.WaitKind{
		"", report.OnSleep, report.OnLock, report.OnGIL, report.OnSemaphore, report.OnConnection, report.OnFuture,
		report.OnJoin, report.OnChild, report.OnPipe, report.OnResult, report.OnFileLock,
	}
	w := &wait{Kind: rapid.SampledFrom(kinds).Draw(t, "kind")}
	if w.Kind == "" {
		return nil
	}
	switch small("other end") {
	case 0:
		w.OwnerTID = small("owner")
	case 1:
		w.OwnerTask = report.Addr(small("owner"))
	case 2:
		w.Lock = lockA
	case 3:
		w.Others = []report.Other{{PID: small("other")}}
		w.Needs = [][]report.Party{{{TID: small("needed")}, {Task: report.Addr(small("needed"))}}}
	}
	return w
}

func drawProcess(t *rapid.T) *process {
	maybe := func(label string) bool { return rapid.Bool().Draw(t, label) }
	drawHolds := func() []report.LockID {
		if maybe("holds") {
			return []report.LockID{lockA}
		}
		return nil
	}
	p := &process{PID: 1, PythonVersion: "3", Exiting: maybe("exiting"), Forked: maybe("forked")}
	for i := range rapid.IntRange(1, 3).Draw(t, "threads") {
		drawn := &thread{TID: i + 1, Wait: drawWait(t), Holds: drawHolds(), AsleepSeconds: 2, Frames: stack("py:f")}
		if maybe("loop") {
			drawn.Loop = &report.Loop{Busy: maybe("busy"), Dormant: maybe("dormant"), Tasks: 1}
		}
		p.Threads = append(p.Threads, drawn)
	}
	for i := range rapid.IntRange(0, 3).Draw(t, "tasks") {
		awaited := report.Addr(rapid.IntRange(0, 3).Draw(t, "awaited"))
		loop := rapid.IntRange(0, 1).Draw(t, "loop")
		p.Tasks = append(p.Tasks, &task{
			ID: report.Addr(i + 1), TID: loop, Wait: drawWait(t), Holds: drawHolds(), Awaits: []report.Addr{awaited},
		})
	}
	return p
}

// A saved report may have any waits at all.
func TestAnyFindingIsFoundAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := timedOut(owner.Rules{}, drawProcess(t))
		again := findingsOf(r, owner.Rules{})
		for _, f := range r.Findings {
			if len(f.Steps) == 0 || !Confirms(f, again, false) {
				t.Errorf("%+v is not among %s", f, summarise(again))
			}
		}
	})
}
