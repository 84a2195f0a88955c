package hang

import (
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

func TestSavedHangUnderOtherRules(t *testing.T) {
	const words = "py:check site:refresh"
	rules := owner.Rules{Packages: []string{"lib"}}
	want := timedOut(rules, selfLocked(words)).Hang
	r := savedAndLoaded(t, timedOut(owner.Rules{}, selfLocked(words)))
	r.Findings[0].Confirmed = true
	cameWith := r.Hang.Signature
	for range 2 {
		owner.Classify(r, rules)
		Revise(r, rules)
		if r.Hang.Title != want.Title || r.Hang.Signature != want.Signature || r.Hang.PreviousSignature != cameWith {
			t.Errorf("%+v, want %+v after %s", r.Hang, want, cameWith)
		}
		if f := r.Findings[0]; f.Steps[0].PythonFrame.Function != "refresh" || !f.Confirmed {
			t.Errorf("%+v", f)
		}
	}
}

func TestRevisingNeitherAddsNorRemovesAFinding(t *testing.T) {
	refuted := report.New(selfLocked("py:f"))
	Revise(refuted, owner.Rules{})
	withoutEvidence := report.New(sleepingIn(1, "py:f"))
	withoutEvidence.Findings = []*report.Finding{findingAt(report.Deadlock, 1, 1)}
	Revise(withoutEvidence, owner.Rules{})
	if len(refuted.Findings) != 0 || len(withoutEvidence.Findings) != 1 {
		t.Errorf("%v and %v", refuted.Findings, withoutEvidence.Findings)
	}
}
