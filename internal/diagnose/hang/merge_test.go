package hang

import (
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

func TestMergeBringsBackNoCycleThatWasRejected(t *testing.T) {
	for seconds, want := range map[float64]string{0: "", 5: "deadlock[1 2]"} {
		p := onHost("x", waiting(1, onMutexOf(2)), waiting(2, onMutexOf(1)))
		for _, member := range p.Threads {
			member.AsleepSeconds = seconds
		}
		merged := Merge([]*report.Report{report.New(p), report.New(p)}, owner.Rules{})
		if got := summarise(merged.Findings); got != want || len(merged.Processes) != 1 || len(merged.Warnings) != 1 {
			t.Errorf("%q, want %q; %v", got, want, merged.Warnings)
		}
	}
}

func TestMergeKeepsTheFindingsOfTheFirstRelease(t *testing.T) {
	for old, want := range map[bool]string{true: "deadlock[1]", false: ""} {
		r := report.New(sleepingIn(1, "py:f"))
		r.Processes[0].FromFirstRelease = old
		r.Findings = []*report.Finding{findingAt(report.Deadlock, 1, 1)}
		if got := summarise(Merge([]*report.Report{r}, owner.Rules{}).Findings); got != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
}

func TestMergeKeepsEachHangOnce(t *testing.T) {
	merge := func(reports ...*report.Report) *report.Report {
		return savedAndLoaded(t, Merge(reports, owner.Rules{}))
	}
	hangIn := func(pid int, words string) *report.Report { return timedOut(owner.Rules{}, sleepingIn(pid, words)) }
	dump := report.New(sleepingIn(9, "py:serve"))
	if hangs := merge(dump).MergedHangs; hangs == nil || len(hangs) > 0 {
		t.Errorf("a plain dump gives %#v", hangs)
	}
	var titles []string
	for _, part := range merge(merge(hangIn(1, "py:a"), dump), hangIn(2, "py:b"), hangIn(3, "py:a")).MergedHangs {
		titles = append(titles, part.Title)
	}
	if !slices.Equal(titles, []string{"stuck in a", "stuck in b"}) {
		t.Error(titles)
	}
}
