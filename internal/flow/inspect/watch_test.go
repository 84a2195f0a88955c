package inspect

import (
	"testing"
	"time"

	"github.com/pystackx/pystackx/report"
)

func TestProgress(t *testing.T) {
	const watchSeconds = 2
	stayed := history{lastCPU: 1, calls: "f", rested: true}
	neverRested := history{lastCPU: 1, calls: "f"}
	waits := func(w report.Wait) report.Thread { return report.Thread{State: report.Sleeping, Wait: &w} }
	for _, c := range []struct {
		name    string
		history history
		thread  report.Thread
		want    report.Progress
	}{
		{"never ran", history{}, report.Thread{State: report.Sleeping}, report.Blocked},
		{"got no processor", history{}, report.Thread{State: report.Running}, report.Moving},
		{"changed its stack", history{lastCPU: 1, calls: "f", changed: true}, report.Thread{CPUShare: 1}, report.Moving},
		{"computed in one call", neverRested, report.Thread{CPUShare: 0.5}, report.Spinning},
		{"asked for the GIL in vain", neverRested, waits(report.Wait{Kind: report.OnGIL}), report.Blocked},
		{"slept, and now asks for the GIL", stayed, waits(report.Wait{Kind: report.OnGIL}), report.Moving},
		{"beats", stayed, waits(report.Wait{Kind: report.OnSleep, Timed: true}), report.Moving},
		{"polls for a child", stayed, waits(report.Wait{Kind: report.OnChild, Timed: true}), report.Blocked},
		{"polls for a file lock", stayed, waits(report.Wait{Kind: report.OnFileLock}), report.Blocked},
		{"polls a silent peer", stayed, waits(report.Wait{Peer: &report.Peer{SilentSeconds: 3}}), report.Blocked},
		{"polls a peer that answers", stayed, waits(report.Wait{Peer: &report.Peer{SilentSeconds: 1}}), report.Moving},
	} {
		if got := c.history.progress(&c.thread, watchSeconds); got != c.want {
			t.Errorf("a thread that %s is %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAnotherArgumentIsProgressAndAnotherLineIsNot(t *testing.T) {
	look := func(line int, argument string) []*report.Thread {
		frame := report.Frame{
			Site:   &report.Site{Kind: report.Python, Function: "f", Line: line},
			Locals: []report.Local{{Value: argument, Argument: true}},
		}
		return []*report.Thread{{TID: 1, State: report.Running, Frames: []report.Frame{frame}}}
	}
	for argument, want := range map[string]report.Progress{"a": report.Spinning, "b": report.Moving} {
		o := observation{lasted: time.Second, histories: map[int]*history{1: {lastCPU: time.Second}}}
		o.note(look(1, "a"))
		o.note(look(2, argument))
		threads := look(3, argument)
		o.addTo(report.New(&report.Process{Threads: threads}))
		if threads[0].Progress != want || threads[0].CPUShare != 1 {
			t.Errorf("%+v, want %s", threads[0], want)
		}
	}
}
