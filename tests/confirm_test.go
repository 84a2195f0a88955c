package tests

import (
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

// The thread sleeps through each quiet period, and is back in the same place for each second reading.
func TestThreadThatRunsDuringTheSecondReadingIsNotDeadlocked(t *testing.T) {
	t.Parallel()
	target, ids := startHang(t, hanging(pythonNamed(t, "3.12"), "turnstile"))
	target.Expect("PARKED", nil)
	if f := awaitFinding(t, target.PID()).Findings[0]; f.Kind != report.Deadlock || !f.Confirmed {
		t.Fatalf("with no line coming, it should wait for itself: %+v", f)
	}

	turns := 0
	openAfterATurn := func(pid int) (*live.Process, error) {
		turns++
		_, err := target.Input.Write([]byte("\n"))
		testbed.Check(t, err)
		target.Expect("PARKED", nil)
		testbed.AwaitSyscall(t, ids["walker"], syscall.SYS_FUTEX)
		return live.Open(pid)
	}
	testbed.Await(t, "there has been a second reading", func() bool {
		opened, err := live.Open(target.PID())
		testbed.Check(t, err)
		options := inspect.Options{Unstopped: true}
		process, err := inspect.Live(t.Context(), opened, options)
		opened.Close()
		testbed.Check(t, err)
		r := report.New(process)
		inspect.AddFindings(t.Context(), r, openAfterATurn, options)
		if walker := threadOf(t, process, "walker"); len(r.Findings) > 0 || walker.Wait != nil && walker.Wait.OwnerTID != 0 {
			t.Fatalf("%d findings, and the wait is %+v", len(r.Findings), walker.Wait)
		}
		return turns > 0
	})
}
