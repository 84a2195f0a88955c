package tests

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// hangInPackage returns the folder in which run has saved the hang.
func hangInPackage(t *testing.T, function string, flags ...string) string {
	out := t.TempDir()
	target, pid := startDeadlock(t, supervised(installed(function), append(flags, "--out", out)...))
	awaitFinding(t, pid)
	testbed.Check(t, target.Process.Signal(syscall.SIGTERM))
	_ = target.Wait() // its status is that of the signal
	return out
}

func TestDeadlockInTheProjectsInstalledPackage(t *testing.T) {
	t.Parallel()
	checkIn := func(r *report.Report, function string) {
		t.Helper()
		if step := r.Findings[0].Steps[0]; step.PythonFrame.Function != function || r.Hang.Title != "probably deadlock in "+function {
			t.Errorf("%q has its first step in %s, want %s", r.Hang.Title, step.PythonFrame.Function, function)
		}
	}
	cache := savedReports(t, hangInPackage(t, "refresh_cache", "--package", "mylib"))[0]
	checkIn(cache, "refresh_cache")
	ledger := savedReports(t, hangInPackage(t, "write_ledger", "--package", "mylib"))[0]
	checkIn(ledger, "write_ledger")
	if cache.Hang.Signature == ledger.Hang.Signature {
		t.Error("two bugs have one signature")
	}

	// A report that was saved with no rules gets the same result when it is given them.
	out := hangInPackage(t, "write_ledger")
	plain := savedReports(t, out)[0]
	checkIn(plain, "check")
	saved, _ := filepath.Glob(out + "/*.json")
	revised := pystackx(t, "show", "--json", "--package", "mylib", saved[0]).document(t)
	checkIn(revised, "write_ledger")
	if revised.Hang.Signature != ledger.Hang.Signature || revised.Hang.PreviousSignature != plain.Hang.Signature {
		t.Errorf("%+v, want %s after %s", revised.Hang, ledger.Hang.Signature, plain.Hang.Signature)
	}
}
