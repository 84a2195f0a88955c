package supervise

import (
	"cmp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pystackx/pystackx/internal/diagnose/verdict"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/report"
)

// This file has what a run decides. Nothing here touches a process, a clock or a file.

// Which fault is reported.

// maxHandledCaptures spares a runtime that takes faults as a matter of course. If such a runtime
// does crash later, the report is made as from a core, by looking behind the handler.
const maxHandledCaptures = 4

func faultSignals() []syscall.Signal {
	return []syscall.Signal{
		syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT,
		syscall.SIGTRAP, syscall.SIGSYS, syscall.SIGXCPU,
	}
}

func isFault(signal syscall.Signal) bool { return slices.Contains(faultSignals(), signal) }

// A fault is one signal of [faultSignals] that is about to reach a thread.
type fault struct {
	tid        int
	signal     syscall.Signal
	hasHandler bool
}

// faults is what has been captured of one process, in case the process dies.
type faults struct {
	// handled is each thread's latest fault that went to a handler.
	handled         map[int]*report.Process
	handledCaptures int
	// fatal is the first capture for each signal that had no handler.
	fatal map[syscall.Signal]*report.Process
	// err says why the latest capture failed.
	err error
}

func newFaults() *faults {
	return &faults{handled: map[int]*report.Process{}, fatal: map[syscall.Signal]*report.Process{}}
}

// record notes a fault, and calls capture if the fault is worth reading.
func (f *faults) record(next fault, capture func() (*report.Process, error)) {
	if next.hasHandler && f.handledCaptures >= maxHandledCaptures {
		delete(f.handled, next.tid) // the thread has got over its earlier fault
		return
	}
	process, err := capture()
	f.err = err
	if err != nil {
		return
	}
	if earlier := f.handled[next.tid]; earlier != nil && follows(process, earlier) {
		process = withLaterOutput(earlier, process)
	}
	switch {
	case next.hasHandler:
		f.handled[next.tid] = process
		f.handledCaptures++
	case f.fatal[next.signal] == nil:
		f.fatal[next.signal] = process
	}
}

// follows reports whether a thread is still where an earlier signal found it, or in that signal's handler.
func follows(now, earlier *report.Process) bool {
	frames := now.Threads[0].Frames
	earlierFrames := earlier.Threads[0].Frames
	depth := len(earlierFrames)
	if depth == 0 || len(frames) < depth {
		return false
	}
	frame := frames[depth-1]
	faulted := earlierFrames[depth-1]
	if frame.SP != faulted.SP || frame.Offset != faulted.Offset {
		return false
	}
	if len(frames) == depth {
		return now.Crash.Kind == earlier.Crash.Kind
	}
	return frames[depth].SignalFrame
}

// withLaterOutput gives a fault what its handler has written since, which for a sanitizer is the whole report.
func withLaterOutput(earlier, later *report.Process) *report.Process {
	earlier.Crash.Stderr = cmp.Or(later.Crash.Stderr, earlier.Crash.Stderr)
	return earlier
}

// Which exit matters.

// mayBeCrashExit is true of a process that has Python, or that fails and has a sanitizer.
func mayBeCrashExit(mappings []procfs.Mapping, status int) bool {
	const shadowMemory = 1 << 40 // a sanitizer that is linked in maps more than this
	return slices.ContainsFunc(mappings, func(m procfs.Mapping) bool {
		if m.Exec && strings.Contains(m.Path, "python") {
			return true
		}
		if status == 0 {
			return false
		}
		isShadow := m.End-m.Start > shadowMemory
		return isShadow || m.Exec && known.LibraryOf(m.Path) == known.Sanitizer
	})
}

// crashBehindExit returns the crash to report for a process that was read as it exited, or nil if the exit was orderly.
// handled is the exiting thread's latest handled fault, or nil. inherited is the environment that the process began with.
func crashBehindExit(exiting, handled *report.Process, status int, inherited []string) *report.Process {
	// A handler that exits, as a sanitizer's does, is only the end of a fault.
	if handled != nil && follows(exiting, handled) {
		handled.Crash.ExitStatus = &status
		return withLaterOutput(handled, exiting)
	}
	// A program that has renamed itself has lost the record of what it inherited.
	renamed := slices.ContainsFunc(inherited, func(variable string) bool { return !strings.Contains(variable, "=") })
	if verdict.IsOrderlyExit(exiting, renamed || handled != nil) {
		return nil
	}
	return exiting
}

// Which signal is relayed.

// together is how far apart our copy and the command's copy of one signal to a process group may arrive.
const together = 100 * time.Millisecond

// A response is what we do about a signal that has reached us.
type response int

const (
	ignore response = iota
	dumpAndEnd
	dumpAndGoOn
	relayAtOnce
	// relayIfOursAlone waits to see whether the command gets a copy of its own.
	relayIfOursAlone
	suspendWithCommand
)

func responseTo(received syscall.Signal) response {
	switch received {
	case syscall.SIGTERM:
		return dumpAndEnd
	case syscall.SIGQUIT:
		return dumpAndGoOn
	case syscall.SIGUSR1, syscall.SIGUSR2:
		return relayAtOnce
	case syscall.SIGINT, syscall.SIGHUP:
		return relayIfOursAlone
	case syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU:
		return suspendWithCommand
	}
	return ignore
}

// cameToBoth reports whether the command has had its own copy of a signal that reached us, as it has of Ctrl-C.
// sinceDelivery is the time since the command was last seen to get that signal, which only a tracer sees.
func cameToBoth(sinceDelivery time.Duration, traced, inForeground bool) bool {
	if traced {
		return sinceDelivery < 3*together
	}
	return inForeground
}

// A delivery is a signal, other than a fault, that is about to reach a process of the tree.
type delivery struct {
	signal          syscall.Signal
	fromOurKeyboard bool
	fromOutsideTree bool
	treeIsEnding    bool
}

// A fate is what becomes of a delivery.
type fate int

const (
	deliver fate = iota
	swallow
	holdBack
)

func (d delivery) fate() fate {
	switch {
	case d.signal == syscall.SIGQUIT && d.fromOurKeyboard:
		return swallow // this Ctrl-\ has reached us too, and is meant to dump and go on
	case d.signal == syscall.SIGTERM && d.fromOutsideTree && !d.treeIsEnding:
		return holdBack // our own copy may be on its way, and the dump must come first
	}
	return deliver
}

// The exit status.

const (
	statusSwallowedCrash = 1
	statusTimeout        = 124
	statusSignalBase     = 128
)

// An outcome is how a run has ended.
type outcome struct {
	command  syscall.WaitStatus
	timedOut bool
	// crashFails is set if a process has crashed under --fail-on-crash.
	crashFails bool
}

// A statusReason says where an exit status comes from.
type statusReason int

const (
	commandSucceeded statusReason = iota
	commandFailed
	timeRanOut
	crashWasSwallowed
)

func (o outcome) exitStatus() (int, statusReason) {
	switch {
	case o.timedOut:
		return statusTimeout, timeRanOut
	case o.command.Signaled():
		return statusSignalBase + int(o.command.Signal()), commandFailed
	case o.command.ExitStatus() != 0:
		return o.command.ExitStatus(), commandFailed
	case o.crashFails:
		return statusSwallowedCrash, crashWasSwallowed
	}
	return 0, commandSucceeded
}
