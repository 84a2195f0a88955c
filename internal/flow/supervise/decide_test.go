package supervise

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native/tree"
	"github.com/pystackx/pystackx/report"
)

// captureOf returns a process of one thread, with a frame for each letter of stack. "!" is a signal frame.
func captureOf(name string, kind report.CrashKind, stack string) *report.Process {
	thread := &report.Thread{TID: 1}
	for depth, letter := range stack {
		site := &report.Site{Kind: report.Native, Offset: report.Addr(letter), SignalFrame: letter == '!'}
		thread.Frames = append(thread.Frames, report.Frame{Site: site, SP: report.Addr(0x1000 - depth)})
	}
	return &report.Process{PID: 1, Name: name, Threads: []*report.Thread{thread}, Crash: &report.Crash{TID: 1, Kind: kind}}
}

func TestWhichFaultIsReported(t *testing.T) {
	type seen struct {
		fault
		process *report.Process
	}
	handled := func(stack string) seen {
		return seen{fault{tid: 1, signal: syscall.SIGSEGV, hasHandler: true}, captureOf("handled", report.InvalidAccess, stack)}
	}
	fatal := func(tid int, kind report.CrashKind, stack string) seen {
		return seen{fault{tid: tid, signal: syscall.SIGSEGV}, captureOf("fatal in "+stack, kind, stack)}
	}
	routine := slices.Repeat([]seen{handled("ab")}, maxHandledCaptures+1)
	for name, c := range map[string]struct {
		faults []seen
		want   string
	}{
		"no handler":                  {[]seen{fatal(1, report.InvalidAccess, "ab")}, "fatal in ab"},
		"the first of two threads":    {[]seen{fatal(1, report.InvalidAccess, "ab"), fatal(2, report.InvalidAccess, "ac")}, "fatal in ab"},
		"a handler raises it again":   {[]seen{handled("ab"), fatal(1, report.Abort, "ab!h")}, "handled"},
		"a handler returns to it":     {[]seen{handled("ab"), fatal(1, report.InvalidAccess, "ab")}, "handled"},
		"another kind at that place":  {[]seen{handled("ab"), fatal(1, report.Abort, "ab")}, "fatal in ab"},
		"it recovered, and went on":   {[]seen{handled("ab"), fatal(1, report.InvalidAccess, "ac")}, "fatal in ac"},
		"it recovered, and called":    {[]seen{handled("ab"), fatal(1, report.InvalidAccess, "abc")}, "fatal in abc"},
		"it recovered, and returned":  {[]seen{handled("ab"), fatal(1, report.InvalidAccess, "a")}, "fatal in a"},
		"another thread's handler":    {[]seen{handled("ab"), fatal(2, report.InvalidAccess, "ab")}, "fatal in ab"},
		"faults as a matter of habit": {append(routine, fatal(1, report.InvalidAccess, "ab!h")), "fatal in ab!h"},
		"only a handled fault":        {[]seen{handled("ab")}, "no stacks: it was not being traced"},
		"a capture that failed":       {[]seen{{fault: fault{tid: 1, signal: syscall.SIGSEGV}}}, "no stacks: unreadable"},
	} {
		captured := newFaults()
		for _, each := range c.faults {
			captured.record(each.fault, func() (*report.Process, error) {
				if each.process == nil {
					return nil, errors.New("unreadable")
				}
				return each.process, nil
			})
		}
		crash := crashOf(tree.Event{PID: 1, Status: syscall.WaitStatus(syscall.SIGSEGV)}, captured)
		explained := len(crash.Threads) == 0 && strings.Contains(crash.Warnings[0], c.want)
		if crash.Name != c.want && !explained {
			t.Errorf("%s: %q %q, want %q", name, crash.Name, crash.Warnings, c.want)
		}
	}
}

func TestWhichExitIsWorthReading(t *testing.T) {
	python := procfs.Mapping{Path: "/usr/lib/libpython3.12.so", Exec: true}
	sanitizer := procfs.Mapping{Path: "/usr/lib/libasan.so.8", Exec: true}
	for _, c := range []struct {
		mapping procfs.Mapping
		status  int
		want    bool
	}{
		{python, 0, true},
		{procfs.Mapping{Path: "/data/python.txt"}, 1, false},
		{procfs.Mapping{Path: "/bin/grep", Exec: true}, 1, false},
		{sanitizer, 1, true},
		{sanitizer, 0, false},
		{procfs.Mapping{End: 1 << 44}, 1, true},
	} {
		if got := mayBeCrashExit([]procfs.Mapping{c.mapping}, c.status); got != c.want {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestWhichExitIsReported(t *testing.T) {
	exiting := func(test, stack string) *report.Process {
		process := captureOf("exit", report.UnexpectedExit, stack)
		process.PID = 7 // not its main thread, so the interpreter is not ending as usual
		process.Test = test
		process.Crash.Stderr = "the handler's words"
		return process
	}
	for name, c := range map[string]struct {
		exiting, handled *report.Process
		inherited        []string
		want             string
	}{
		"outside a test":            {exiting: exiting("", "ab")},
		"in a test":                 {exiting: exiting("test_x", "ab"), want: "exit"},
		"perhaps a parent's test":   {exiting: exiting("test_x", "ab"), inherited: []string{"a title"}},
		"from a fault's handler":    {exiting: exiting("", "ab!h"), handled: captureOf("fault", report.InvalidAccess, "ab"), want: "fault"},
		"long after a mended fault": {exiting: exiting("", "ac"), handled: captureOf("fault", report.InvalidAccess, "ab")},
	} {
		crash := crashBehindExit(c.exiting, c.handled, 3, c.inherited)
		got := ""
		if crash != nil {
			got = crash.Name
		}
		if got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
		if got == "fault" && (*crash.Crash.ExitStatus != 3 || crash.Crash.Stderr != "the handler's words") {
			t.Errorf("%s: %+v", name, crash.Crash)
		}
	}
}

func TestWhichSignalIsRelayed(t *testing.T) {
	for received, want := range map[syscall.Signal]response{
		syscall.SIGTERM: dumpAndEnd, syscall.SIGQUIT: dumpAndGoOn, syscall.SIGUSR1: relayAtOnce, syscall.SIGINT: relayIfOursAlone,
		syscall.SIGHUP: relayIfOursAlone, syscall.SIGTTOU: suspendWithCommand, syscall.SIGPIPE: ignore,
	} {
		if got := responseTo(received); got != want {
			t.Errorf("%v: %v, want %v", received, got, want)
		}
	}
	for _, c := range []struct {
		sinceDelivery              time.Duration
		traced, inForeground, want bool
	}{
		{together, true, false, true},
		{time.Hour, true, true, false},
		{time.Hour, false, true, true},
		{time.Hour, false, false, false},
	} {
		if got := cameToBoth(c.sinceDelivery, c.traced, c.inForeground); got != c.want {
			t.Errorf("%+v: %v", c, got)
		}
	}
	for d, want := range map[delivery]fate{
		{signal: syscall.SIGQUIT, fromOurKeyboard: true}:                     swallow,
		{signal: syscall.SIGQUIT, fromOutsideTree: true}:                     deliver,
		{signal: syscall.SIGINT, fromOurKeyboard: true}:                      deliver,
		{signal: syscall.SIGTERM, fromOutsideTree: true}:                     holdBack,
		{signal: syscall.SIGTERM, fromOutsideTree: true, treeIsEnding: true}: deliver,
		{signal: syscall.SIGTERM}:                                            deliver,
	} {
		if got := d.fate(); got != want {
			t.Errorf("%+v: %v, want %v", d, got, want)
		}
	}
}

func TestExitStatus(t *testing.T) {
	const exitedWith3 = syscall.WaitStatus(3 << 8)
	const killed = syscall.WaitStatus(syscall.SIGKILL)
	for _, c := range []struct {
		outcome outcome
		status  int
		why     statusReason
	}{
		{outcome{}, 0, commandSucceeded},
		{outcome{command: exitedWith3}, 3, commandFailed},
		{outcome{command: killed}, 137, commandFailed},
		{outcome{command: killed, timedOut: true}, 124, timeRanOut},
		{outcome{timedOut: true, crashFails: true}, 124, timeRanOut},
		{outcome{crashFails: true}, 1, crashWasSwallowed},
		{outcome{command: exitedWith3, crashFails: true}, 3, commandFailed},
	} {
		if status, why := c.outcome.exitStatus(); status != c.status || why != c.why {
			t.Errorf("%+v: %d, %v", c, status, why)
		}
	}
}
