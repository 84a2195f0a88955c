package supervise

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/tree"
	"github.com/pystackx/pystackx/report"
)

// maxHandledCaptures spares a runtime that takes faults as a matter of course. If it
// does crash later, the report is made as from a core, by looking behind its handler.
const maxHandledCaptures = 4

func faultSignals() []syscall.Signal {
	return []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT,
		syscall.SIGTRAP, syscall.SIGSYS, syscall.SIGXCPU}
}

func isFault(signal syscall.Signal) bool { return slices.Contains(faultSignals(), signal) }

// faults is what has been captured of one process, in case it dies.
type faults struct {
	// handled is each thread's latest fault that went to a handler.
	handled  map[int]*report.Process
	captures int
	// fatal is for the signals that had no handler.
	fatal map[syscall.Signal]*report.Process
	err   error
}

func (s *supervisor) handleFault(event tree.Event) {
	defer s.tree.Resume(event, true)
	f := s.faults[event.PID]
	if f == nil {
		f = &faults{handled: map[int]*report.Process{}, fatal: map[syscall.Signal]*report.Process{}}
		s.faults[event.PID] = f
	}
	tid := event.Signal.TID
	if event.Handled && f.captures >= maxHandledCaptures {
		delete(f.handled, tid)
		return
	}
	var process *report.Process
	process, f.err = s.inspect(event.PID, &event.Signal, nil)
	if f.err != nil {
		return
	}
	if earlier := f.handled[tid]; earlier != nil && follows(process, earlier) {
		process = withLaterOutput(earlier, process)
	}
	if event.Handled {
		f.handled[tid], f.captures = process, f.captures+1
	} else if f.fatal[event.Signal.Number] == nil {
		f.fatal[event.Signal.Number] = process
	}
}

// withLaterOutput gives a fault what its handler has written since, which for a sanitizer is its whole report.
func withLaterOutput(earlier, later *report.Process) *report.Process {
	earlier.Crash.Stderr = cmp.Or(later.Crash.Stderr, earlier.Crash.Stderr)
	return earlier
}

func (s *supervisor) reportCrash(r *report.Report) {
	s.crashes++
	s.report(r)
}

func (s *supervisor) report(r *report.Report) {
	s.Report(r)
	s.markOutput()
}

// follows reports whether a thread is still where an earlier signal found it, or in that signal's handler.
func follows(now, earlier *report.Process) bool {
	frames := now.Threads[0].Frames
	before := earlier.Threads[0].Frames
	depth := len(before)
	if depth == 0 || len(frames) < depth || now.Crash.Kind != earlier.Crash.Kind && len(frames) == depth {
		return false
	}
	f := frames[depth-1]
	g := before[depth-1]
	return f.SP == g.SP && f.Offset == g.Offset && (len(frames) == depth || frames[depth].SignalFrame)
}

func (s *supervisor) inspect(pid int, crash *native.Signal, exitStatus *int) (*report.Process, error) {
	target, err := s.tree.Open(pid, crash)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	options := s.Inspect
	options.NameTest = true
	options.AmongOthers = crash == nil
	if crash != nil {
		options.ExitStatus = exitStatus
		options.Stderr = s.stderrOf(crash.TID)
	}
	return inspect.Live(context.Background(), target, options)
}

// crashReport has no stacks if the process could not be read, or was killed with no signal to catch.
func (s *supervisor) crashReport(end tree.Event) *report.Report {
	signal := end.Status.Signal()
	f := s.faults[end.PID]
	if f != nil && f.fatal[signal] != nil {
		return report.New(f.fatal[signal])
	}
	why := "it was not being traced, or the kernel killed it outright"
	if f != nil && f.err != nil {
		why = f.err.Error()
	}
	process := &report.Process{
		PID: end.PID, Command: end.Command, Time: time.Now().UTC().Truncate(time.Millisecond), Threads: []*report.Thread{},
		Crash: &report.Crash{TID: end.PID, Signal: unix.SignalName(signal)}, Warnings: []string{"there are no stacks: " + why},
	}
	process.Host, _ = os.Hostname()
	process.Arch = runtime.GOARCH
	diagnose.Unseen(process)
	return report.New(process)
}

func (s *supervisor) anyDying() bool {
	for _, f := range s.faults {
		if len(f.fatal) > 0 {
			return true
		}
	}
	return false
}
