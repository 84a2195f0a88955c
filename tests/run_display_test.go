package tests

import (
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/testbed"
)

// installed runs a function of mylib, a package in site-packages.
func installed(function string) *exec.Cmd {
	return command(anyPython().Path, fixture("installed/suite.py"), function)
}

// startDeadlock takes one of mylib's hangs, perhaps under another command. It returns the id of the stuck process too.
func startDeadlock(t *testing.T, c *exec.Cmd) (target *testbed.Target, pid int) {
	target = testbed.Start(t, c)
	target.Expect("READY", &pid)
	testbed.AwaitSyscall(t, pid, unix.SYS_FUTEX)
	return target, pid
}

// runUntilStuck ends a run of a deadlock as a CI system would, and returns what the run has printed.
func runUntilStuck(t *testing.T, run *exec.Cmd) string {
	target, _ := startDeadlock(t, run)
	testbed.Check(t, target.Process.Signal(syscall.SIGTERM))
	return awaitExit(t, target, 128+int(syscall.SIGTERM))
}

func TestRunHonoursEveryDisplayFlag(t *testing.T) {
	t.Parallel()
	const frameRow = `(?m)^ +0x[0-9a-f]+ +(py|C) `
	for flag, c := range map[string]struct{ has, lacks string }{
		"--format=text":     {frameRow, `Py_BytesMain|name = |hunter2`},
		"--brief":           {`Deadlock`, frameRow},
		"--all-frames":      {`Py_BytesMain`, `hunter2`},
		"--json":            {`"schema":1`, frameRow},
		"--format=markdown": {`## Hang`, `"schema"`},
		"--format=html":     {`<!DOCTYPE html>`, `"schema"`},
		"--format=junit":    {`<testsuites`, `"schema"`},
		"--locals":          {`name = 'refresh_cache'`, `hunter2`},
		"--locals-length=4": {`name = 'r`, `name = 'refresh_cache'`},
		"--locals-depth=1":  {`name = 'refresh_cache'`, `hunter2`},
		"--redact=false":    {`hunter2`, `\*\*\*`},
	} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			deadlock := installed("refresh_cache")
			deadlock.Args = append(deadlock.Args, "--password=hunter2")
			printed := runUntilStuck(t, supervised(deadlock, flag))
			mustContain(t, printed, c.has)
			if regexp.MustCompile(c.lacks).MatchString(printed) {
				t.Errorf("%s is in\n%s", c.lacks, printed)
			}
		})
	}
	t.Run("--tasks", func(t *testing.T) {
		mustContain(t, runUntilStuck(t, supervised(installed("refresh_cache"), "--json", "--tasks")), `"tasks":\[\]`)
	})
}
