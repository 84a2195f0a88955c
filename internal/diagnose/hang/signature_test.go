package hang

import (
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

func sleepingIn(pid int, words string) *process {
	p := python(&thread{TID: pid, Frames: stack(words)})
	p.Executable = "/bin/sh"
	return p
}

func TestHangWithNoFinding(t *testing.T) {
	for want, processes := range map[string][]*process{
		"stuck in a process that could not be read": nil,
		"stuck in sh":   {sleepingIn(1, "main")},
		"stuck in poll": {sleepingIn(1, "main"), sleepingIn(2, "py:f site:poll std:wait")},
		"stuck in test": {sleepingIn(1, "site:pytest_runtest_protocol py:test"), sleepingIn(2, "py:controller")},
	} {
		if got := timedOut(owner.Rules{}, processes...).Hang; got.Title != want || got.Signature == "" || got.PreviousSignature != "" {
			t.Errorf("%+v, want %q", got, want)
		}
	}
}

func TestRequestedDumpHasNoSignature(t *testing.T) {
	r := report.New(sleepingIn(1, "py:serve"))
	r.Hang = &report.Hang{Reason: report.Requested}
	Conclude(r, owner.Rules{})
	if r.Hang.Title != "on request, in serve" || r.Hang.Signature != "" {
		t.Errorf("%+v", r.Hang)
	}
}
