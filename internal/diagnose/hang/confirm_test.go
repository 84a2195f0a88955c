package hang

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pystackx/pystackx/report"
)

// findingAt has its first step in the first of its threads, on a line unless that is 0.
func findingAt(kind report.FindingKind, line int, tids ...int) *report.Finding {
	step := report.Step{TID: tids[0]}
	if line != 0 {
		step.PythonFrame = &report.Frame{Site: &report.Site{Line: line}}
	}
	return &report.Finding{Kind: kind, PIDs: []int{1}, TIDs: tids, Steps: []report.Step{step}}
}

func TestWhetherTwoReadingsAgree(t *testing.T) {
	ring := findingAt(report.Deadlock, 10, 1, 2)
	ringWithTask := findingAt(report.Deadlock, 10, 1, 2)
	ringWithTask.Tasks = []report.Addr{7}
	inC := findingAt(report.Deadlock, 0, 1, 2)
	pool := findingAt(report.PoolExhausted, 10, 1, 2)
	loop := findingAt(report.LoopBlocked, 10, 1)
	pipe := findingAt(report.FullPipe, 10, 1, 2)
	for _, c := range []struct {
		name             string
		first, second    *report.Finding
		sleeperRan, want bool
	}{
		{"the same", ring, findingAt(report.Deadlock, 10, 1, 2), false, true},
		{"the same, but torn", ring, ring, true, false},
		{"another kind", ring, pipe, false, false},
		{"another line", ring, findingAt(report.Deadlock, 11, 1, 2), false, false},
		{"another member", ring, findingAt(report.Deadlock, 10, 1, 3), false, false},
		{"another task", ring, ringWithTask, false, false},
		{"no Python in either", inC, findingAt(report.Deadlock, 0, 1, 2), false, true},
		{"Python in one", inC, ring, false, false},
		{"a pool with more waiters", pool, findingAt(report.PoolExhausted, 10, 1, 2, 3), false, true},
		{"a pool with another user", pool, findingAt(report.PoolExhausted, 10, 4, 2), false, false},
		{"a loop on another line", loop, findingAt(report.LoopBlocked, 11, 1), false, true},
		{"another loop", loop, findingAt(report.LoopBlocked, 10, 2), false, false},
		{"a pipe whose thread ran while it was read", pipe, pipe, true, true},
	} {
		if got := Confirms(c.first, []*report.Finding{c.second}, c.sleeperRan); got != c.want {
			t.Errorf("%s: %v", c.name, got)
		}
	}
}

func TestWhatASecondReadingNeeds(t *testing.T) {
	// Only the first thread has no reason to wake.
	r := report.New(python(waiting(1, onLock(lockA)), waiting(2, longSleep), waiting(3, wait{Kind: report.OnGIL}), &thread{TID: 4}))
	for _, c := range []struct {
		kind               report.FindingKind
		inferred, timedOut bool
		want               string
	}{
		{kind: report.Deadlock, want: "[1] asleep"},
		{kind: report.FullPipe, want: "[1 2 3 4] asleep"},
		{kind: report.ExitBlocked, want: "[1] asleep"},
		{kind: report.ExitBlocked, timedOut: true, want: "[] asleep"},
		{kind: report.LoopBlocked, want: "[] asleep"},
		{kind: report.PoolExhausted, want: "[] asleep"},
		{kind: report.SpinningThread, inferred: true, want: "[] asleep"},
		{kind: report.SpinningThread, want: "no reading"},
		{kind: report.Contention, inferred: true, want: "no reading"},
		{kind: report.SilentPeer, want: "no reading"},
		{kind: report.OddOneOut, want: "no reading"},
	} {
		f := findingAt(c.kind, 1, 1, 2, 3, 4)
		f.Inferred = c.inferred
		r.Hang = nil
		if c.timedOut {
			r.Hang = &report.Hang{Reason: report.Timeout}
		}
		got := "no reading"
		if NeedsSecondReading(f) {
			got = fmt.Sprint(Sleepers(r, []*report.Finding{f}), " asleep")
		}
		if got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestProcessesToReread(t *testing.T) {
	member := python(waiting(1, wait{Kind: report.OnPipe, Others: []report.Other{{PID: 2}}}))
	otherEnd := python(&thread{TID: 2})
	bystander := python(&thread{TID: 3})
	exiting := python(&thread{TID: 4})
	exiting.Exiting = true
	got := ToReread(report.New(member, otherEnd, bystander, exiting), []*report.Finding{findingAt(report.OpenPipe, 1, 1)})
	if !slices.Equal(got, []*process{member, otherEnd, exiting}) {
		t.Errorf("%+v", got)
	}
}
