package procfs

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

func TestRunCounterSeesAWakeUpAndAnExit(t *testing.T) {
	target := testbed.Start(t, exec.Command("sh", "-c", "while echo READY; do read line; done"))
	awaitSleep := func() {
		target.Expect("READY", nil)
		testbed.AwaitSyscall(t, target.PID(), syscall.SYS_READ)
		testbed.Await(t, "it sleeps", func() bool { return StatusOf(target.PID()).State == 'S' })
	}
	awaitSleep()
	thread := Thread(target.PID())
	kept := thread.WatchRuns()
	reopened := thread.WatchSleep()
	defer kept.Close()
	check := func(when string, want bool) {
		if kept.Ran() != want || reopened.Ran() != want {
			t.Errorf("%s: ran is %v and %v", when, kept.Ran(), reopened.Ran())
		}
		kept.Mark()
		reopened.Mark()
	}
	check("asleep", false)
	_, _ = target.Input.Write([]byte("\n"))
	awaitSleep()
	check("back in the same call", true)
	check("asleep again", false)
	_ = target.Process.Kill()
	_ = target.Wait()
	check("gone", true)
	check("still gone", true)
}
