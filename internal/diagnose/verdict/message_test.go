package verdict

import (
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

func TestLastWordsFromStderr(t *testing.T) {
	const thrown = "terminate called after throwing an instance of 'parser::Bad'\n  what():  no rows\n"
	for _, c := range []struct {
		stack, stderr string
		kind          report.CrashKind
		message       string
	}{
		{"py:f parse libc:abort", "starting\nno disk\n", report.Abort, "no disk"},
		{"py:f parse __cxa_throw std::terminate libc:abort", thrown, report.UncaughtException, "parser::Bad: no rows"},
		// In these the runtime is linked in, and stripped.
		{"py:f parse ! libc:abort", thrown, report.UncaughtException, "parser::Bad: no rows"},
		{"py:f parse ! libc:abort", "terminate called without an active exception\n", report.Terminate, ""},
		{"py:f parse ! libc:abort", "thread caused non-unwinding panic. aborting.\n", report.Panic, ""},
		{"py:f parse ! libc:abort", "", report.Abort, ""},
	} {
		crash := &report.Crash{TID: 1, Signal: "SIGABRT", SentBy: report.Itself}
		Draw(&report.Process{PID: 1, Crash: crash, Threads: []*report.Thread{{TID: 1, Frames: stack(c.stack)}}}, owner.Rules{}, c.stderr)
		if crash.Kind != c.kind || crash.Message != c.message || crash.Frame.Function != "parse" {
			t.Errorf("%s: %+v", c.stack, crash)
		}
	}
}
