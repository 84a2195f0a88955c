// Package supervise runs a command, and inspects its processes when they crash or hang.
package supervise

import (
	"syscall"
	"time"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/native/tree"
	"github.com/pystackx/pystackx/report"
)

// Exit statuses of our own.
const (
	statusSwallowedCrash = 1
	statusTimeout        = 124
	statusSignalBase     = 128
)

// Options say how to run a command, and where to send what is found.
type Options struct {
	Timeout, IdleTimeout time.Duration // 0 for none
	// KillAfter is the time between SIGTERM and SIGKILL.
	KillAfter   time.Duration
	NoTrace     bool
	FailOnCrash bool
	Inspect     inspect.Options

	Report func(*report.Report)
	Note   func(string)
}

// A supervisor is one run. All of its state belongs to the goroutine that called Run.
type supervisor struct {
	Options
	tree    *tree.Tree
	started time.Time
	status  *syscall.WaitStatus // of the command, once it has ended

	faults  map[int]*faults // by process
	crashes int
	// reportedUpTo is how long our own standard error was at the start, or after the last report.
	reportedUpTo    int64
	toldOfLeakCheck bool
	kills           killLog
	relay           relay
	// ending is set once the tree has been told to end.
	ending, timedOut bool
}

// Run runs a command to its end, and returns the status to exit with.
func Run(args []string, options Options) int {
	s := &supervisor{Options: options, faults: map[int]*faults{}, kills: newKillLog(), started: time.Now()}
	s.markOutput()
	s.relay.listen()
	var silence *silenceMeter
	if s.IdleTimeout > 0 {
		silence = newSilenceMeter()
	}
	if status, err := s.launch(args); err != nil {
		s.Note(err.Error())
		return status
	}
	defer func() {
		s.tree.Close()
		s.noteWarnings()
	}()
	s.watch(silence)
	return s.finish()
}

func (s *supervisor) watch(silence *silenceMeter) {
	var deadline, tick <-chan time.Time
	if s.Timeout > 0 {
		deadline = time.After(s.Timeout)
	}
	if silence != nil {
		tick = time.Tick(min(max(s.IdleTimeout/10, time.Millisecond), 250*time.Millisecond))
	}
	for s.status == nil {
		select {
		case <-s.tree.Ready():
			s.handleEvents()
		case received := <-s.relay.signals:
			s.handleSignal(received.(syscall.Signal))
		case <-s.relay.due:
			s.settleSignals()
		case <-deadline:
			s.timeOut(report.Timeout, s.Timeout)
		case <-tick:
			if silence.duration(s.tree.Processes) >= s.IdleTimeout {
				s.timeOut(report.IdleTimeout, s.IdleTimeout)
			}
		}
	}
}

func (s *supervisor) noteWarnings() {
	for _, warning := range s.tree.TakeWarnings() {
		s.Note("warning: " + warning)
	}
}

func (s *supervisor) handleEvents() {
	s.noteWarnings()
	for _, event := range s.tree.Take() {
		switch {
		case event.Kind == tree.Ended:
			s.handleEnd(event)
		case event.Kind == tree.Exiting:
			s.handleExit(event)
		case event.Kind == tree.Suspended:
			s.relay.commandSuspended()
		case isFault(event.Signal.Number):
			s.handleFault(event)
		default:
			s.handleDelivery(event)
		}
	}
}

func (s *supervisor) handleEnd(event tree.Event) {
	if event.PID == s.tree.PID {
		s.status = &event.Status
	}
	switch signal := event.Status.Signal(); {
	case signal == syscall.SIGKILL && !s.ending:
		s.kills.record(event, event.PID == s.tree.PID, s.Note)
	case isFault(signal):
		s.reportCrash(s.crashReport(event))
	}
	delete(s.faults, event.PID)
}

func (s *supervisor) timeOut(reason report.HangReason, after time.Duration) {
	// The command may have ended while another report was being made.
	s.handleEvents()
	if s.status == nil {
		s.timedOut = true
		s.dumpTree(reason, after)
		s.endTree()
	}
}

func (s *supervisor) finish() int {
	// A process that has its fatal signal but has not died yet, as when it writes a core, is worth a short wait.
	s.settleSignals()
	s.waitUntil(time.Now().Add(2*time.Second), func() bool { return !s.anyDying() })
	status := s.status.ExitStatus()
	if s.status.Signaled() {
		status = statusSignalBase + int(s.status.Signal())
	}
	switch {
	case s.timedOut:
		return statusTimeout
	case status != 0:
		s.kills.mentionDoubtful(s.Note)
	case s.crashes > 0 && s.FailOnCrash:
		s.Note("the command succeeded, but a process under it crashed (--fail-on-crash)")
		return statusSwallowedCrash
	}
	return status
}

// waitUntil goes on handling events until done, and reports whether that came before the deadline.
func (s *supervisor) waitUntil(deadline time.Time, done func() bool) bool {
	for s.handleEvents(); !done(); s.handleEvents() {
		if time.Now().After(deadline) {
			return false
		}
		select {
		case <-s.tree.Ready():
		case <-time.After(10 * time.Millisecond): // an untraced process ends with no event
		}
	}
	return true
}
