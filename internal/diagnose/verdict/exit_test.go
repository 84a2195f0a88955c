package verdict

import (
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

func TestOrderlyExit(t *testing.T) {
	for _, c := range []struct {
		stack, test  string
		strict, want bool
	}{
		{"py:f leave libc:exit", "test_it", false, false},
		{"py:f leave libc:exit", "", false, true},
		{"python:Py_Exit libc:exit", "test_it", false, true},
		{"py:f leave libc:exit", "test_it", true, true},
		{"site:pytest_runtest_protocol py:f leave libc:exit", "test_it", true, false},
	} {
		process := &report.Process{
			PID: 1, Test: c.test, Crash: &report.Crash{TID: 1}, Threads: []*report.Thread{{TID: 1, Frames: stack(c.stack)}},
		}
		Draw(process, owner.Rules{}, "")
		if IsOrderlyExit(process, c.strict) != c.want || IsLeakCheck(process) {
			t.Errorf("%+v", c)
		}
	}
}

func TestCrashThatWasNotSeen(t *testing.T) {
	process := &report.Process{Command: []string{"/usr/bin/python3", "app.py"}, Crash: &report.Crash{Signal: "SIGKILL"}}
	Unseen(process)
	if process.Crash.Title != "SIGKILL in python3" || process.Crash.Signature == "" {
		t.Errorf("%+v", process.Crash)
	}
}
