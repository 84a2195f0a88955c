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

// together is how far apart our copy and the command's copy of one signal to a process group may arrive.
const together = 100 * time.Millisecond

// A relay makes the signals that reach us act as if they had been sent to the command.
type relay struct {
	signals chan os.Signal
	// due fires when it is clear whether a signal came to us, to the command or to both.
	due <-chan time.Time
	// unrelayed have reached us. delivered is when each last reached the command.
	unrelayed []syscall.Signal
	delivered map[syscall.Signal]time.Time
	// held are SIGTERMs from outside, kept back in case a dump is to come first.
	held []tree.Event

	suspension  syscall.Signal // that we have received
	suspendedAt time.Time      // when the command was
}

func (r *relay) listen() {
	r.signals = make(chan os.Signal, 32)
	r.delivered = map[syscall.Signal]time.Time{}
	for _, s := range []syscall.Signal{
		syscall.SIGINT, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGPIPE,
	} {
		// One that is ignored, as under nohup, must stay so for the command to inherit that.
		if !signal.Ignored(s) {
			signal.Notify(r.signals, s)
		}
	}
}

func (s *supervisor) handleSignal(received syscall.Signal) {
	switch received {
	case syscall.SIGTERM:
		s.dumpTree(report.Terminated, time.Since(s.started))
		s.handleEvents()
		s.endTree()
	case syscall.SIGQUIT:
		s.dumpTree(report.Requested, time.Since(s.started))
	case syscall.SIGUSR1, syscall.SIGUSR2:
		_ = syscall.Kill(s.tree.PID, received)
	case syscall.SIGINT, syscall.SIGHUP:
		s.relay.unrelayed = append(s.relay.unrelayed, received)
		s.relay.due = time.After(together)
	case syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU:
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
	switch {
	case event.Signal.Number == syscall.SIGQUIT && event.Signal.Origin == native.Kernel && inOurGroup(event.PID):
		s.tree.Resume(event, false) // this Ctrl-\ has reached us too, and is meant to dump and go on
	case event.Signal.Number == syscall.SIGTERM && !s.ending && !slices.Contains(s.tree.Processes(), sender):
		s.relay.held = append(s.relay.held, event)
		s.relay.due = time.After(together)
	default:
		s.tree.Resume(event, true)
	}
}

// inOurGroup tells our terminal from one of a test's own, as the keyboard signals one process group.
func inOurGroup(pid int) bool {
	group, err := syscall.Getpgid(pid)
	return err == nil && group == syscall.Getpgrp()
}

// settleSignals passes on what came to us alone. Ctrl-C comes to both, and must not arrive twice.
func (s *supervisor) settleSignals() {
	s.releaseHeld()
	for _, received := range s.relay.unrelayed {
		cameToBoth := time.Since(s.relay.delivered[received]) < 3*together || !s.tree.Traced() && terminal.InForeground()
		if !cameToBoth && s.status == nil {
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

// commandSuspended suspends us too, so that the shell sees the job stop, but
// only if the terminal asked for it. The command stops first: it needs us to get its signal.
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
