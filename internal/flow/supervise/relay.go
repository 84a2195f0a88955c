package supervise

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/sigaction"
	"github.com/pystackx/pystackx/internal/sys/terminal"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/tree"
	"github.com/pystackx/pystackx/report"
)

// A relay makes the signals that reach us act as if they had been sent to the command.
type relay struct {
	signals chan os.Signal
	// due fires when it is clear whether a signal came to us, to the command or to both.
	due <-chan time.Time
	// unrelayed are the signals that have reached us, and perhaps not the command.
	unrelayed []syscall.Signal
	// delivered is when each signal last reached the command.
	delivered map[syscall.Signal]time.Time
	// held are SIGTERMs from outside, kept back in case a dump is to come first.
	held []tree.Event

	// suspension is the signal by which the terminal has asked us to stop, or 0.
	suspension syscall.Signal
	// suspendedAt is when the command was last suspended.
	suspendedAt time.Time
}

func (r *relay) listen() {
	r.signals = make(chan os.Signal, 32)
	r.delivered = map[syscall.Signal]time.Time{}
	for _, s := range []syscall.Signal{
		syscall.SIGINT, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGPIPE,
	} {
		// A signal that is ignored, as under nohup, must stay ignored for the command to inherit that setting.
		if !signal.Ignored(s) {
			signal.Notify(r.signals, s)
		}
	}
}

func (s *supervisor) handleSignal(received syscall.Signal) {
	switch responseTo(received) {
	case dumpAndEnd:
		s.dumpTree(report.Terminated, time.Since(s.started))
		s.handleEvents()
		s.endTree()
	case dumpAndGoOn:
		s.dumpTree(report.Requested, time.Since(s.started))
	case relayAtOnce:
		_ = syscall.Kill(s.tree.PID, received)
	case relayIfOursAlone:
		s.relay.unrelayed = append(s.relay.unrelayed, received)
		s.relay.due = time.After(together)
	case suspendWithCommand:
		s.relay.suspension = received
		if time.Since(s.relay.suspendedAt) < together {
			s.relay.commandSuspended()
		}
	}
}

func (s *supervisor) handleDelivery(event tree.Event) {
	sender := event.Signal.Sender
	if event.PID == s.tree.PID && sender != os.Getpid() {
		s.relay.delivered[event.Signal.Number] = time.Now()
	}
	next := delivery{signal: event.Signal.Number, treeIsEnding: s.ending}
	// Each of these facts costs system calls, and matters for only one signal.
	switch next.signal {
	case syscall.SIGQUIT:
		next.fromOurKeyboard = event.Signal.Origin == native.Kernel && inOurGroup(event.PID)
	case syscall.SIGTERM:
		next.fromOutsideTree = !slices.Contains(s.tree.Processes(), sender)
	}
	switch next.fate() {
	case swallow:
		s.tree.Resume(event, false)
	case holdBack:
		s.relay.held = append(s.relay.held, event)
		s.relay.due = time.After(together)
	case deliver:
		s.tree.Resume(event, true)
	}
}

// inOurGroup tells our terminal from a test's own terminal, as the keyboard signals one process group.
func inOurGroup(pid int) bool {
	group, err := syscall.Getpgid(pid)
	return err == nil && group == syscall.Getpgrp()
}

// settleSignals passes on what came to us alone. Ctrl-C comes to both, and must not arrive twice.
func (s *supervisor) settleSignals() {
	s.releaseHeld()
	for _, received := range s.relay.unrelayed {
		sinceDelivery := time.Since(s.relay.delivered[received])
		if s.status == nil && !cameToBoth(sinceDelivery, s.tree.Traced(), terminal.InForeground()) {
			_ = syscall.Kill(s.tree.PID, received)
		}
	}
	s.relay.unrelayed = nil
	s.relay.due = nil
}

// releaseHeld returns the processes that have now had their SIGTERM.
func (s *supervisor) releaseHeld() (pids []int) {
	for _, event := range s.relay.held {
		s.tree.Resume(event, true)
		pids = append(pids, event.PID)
	}
	s.relay.held = nil
	return pids
}

// commandSuspended suspends us too, so that the shell sees the job stop, but only if the terminal asked for that.
// The command stops first, since its signal is delivered only while we run.
func (r *relay) commandSuspended() {
	r.suspendedAt = time.Now()
	if r.suspension == 0 {
		return
	}
	ours, _ := sigaction.Swap(r.suspension, &sigaction.Action{})
	runtime.LockOSThread()
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), r.suspension)
	runtime.UnlockOSThread()
	_, _ = sigaction.Swap(r.suspension, &ours)
	r.suspension = 0
	r.suspendedAt = time.Time{}
}
