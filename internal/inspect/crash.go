package inspect

import (
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// crashFrames is how deep the search for last words goes, and so for how many frames registers are kept.
const crashFrames = 96

// unknownSender is for a signal whose handler has hidden who sent it.
const unknownSender = -1

// A crashSite is the C stack of the thread that received a fatal signal, innermost first.
type crashSite struct {
	*inspection
	frames []native.Frame
	names  []string
	signal native.Signal
	ident  native.Addr
	// handlers is how many signal handlers have been looked behind, and dropped from frames.
	handlers int
}

// explainCrash gathers what memory says of the crash, and moves its thread to the front.
func (in *inspection) explainCrash(process *report.Process, captures []*capture, s sites) {
	at := slices.IndexFunc(captures, func(c *capture) bool { return c.TID == in.info.Signal.TID })
	if at < 0 {
		process.Crash = &report.Crash{TID: in.info.Signal.TID, Signal: unix.SignalName(in.info.Signal.Number)}
		return
	}
	c, thread := captures[at], process.Threads[at]
	process.Threads = slices.Insert(slices.Delete(process.Threads, at, at+1), 0, thread)
	site := crashSite{inspection: in, frames: c.stack.Frames, signal: *in.info.Signal, ident: c.ident}
	for _, entry := range slices.Backward(c.merged.Entries) {
		if entry.Python == nil {
			site.names = append(site.names, s.native[keyOfNative(entry.Native, entry.Eval)][0].Function)
		}
	}
	for site.lookBehindHandler() {
		site.handlers++
	}
	process.Crash = site.describe()
	process.Crash.Test, process.Crash.Worker = process.Test, process.Worker
	if err := guard(func() { site.addLastWords(process.Crash, c) }); err != nil {
		in.warnf("reading the crash's message: %v", err)
	}
	diagnose.Crash(process.Crash, thread, diagnose.Clues{Handlers: site.handlers, StackExhausted: site.stackExhausted(), BadJump: site.badJump()})
}

func (s *crashSite) raisedItself() bool {
	return s.signal.Origin == native.Sent && s.signal.Sender == s.target.Identify(s.info.PID)
}

func isRaise(function string) bool {
	return function == "raise" || function == "gsignal" || function == "kill" || function == "tgkill" || strings.Contains(function, "pthread_kill")
}

// lookBehindHandler replaces the signal with the one that a handler was dealing
// with, if that handler has only passed it on. faulthandler, for one, raises it again.
func (s *crashSite) lookBehindHandler() bool {
	at := slices.IndexFunc(s.frames, func(f native.Frame) bool { return f.Signal })
	if at < 0 || at+1 == len(s.frames) {
		return false
	}
	handled, err := s.space.Interruption(&s.frames[at])
	if err != nil {
		return false
	}
	handler, trap, number := s.names[:at], handled.Trap, s.signal.Number
	if trap.Number == syscall.SIGSEGV && trap.Origin == native.Fault && (number == syscall.SIGBUS || handled.Info.Number == syscall.SIGBUS) {
		trap.Number = syscall.SIGBUS
	}
	passedOn := s.raisedItself() && slices.ContainsFunc(handler, isRaise) && !slices.Contains(handler, "abort")
	switch {
	case passedOn && handled.Info.Number == number && handled.Info.Origin == native.Sent:
		s.signal = handled.Info
	case passedOn && trap.Number == number:
		s.signal = trap
	case passedOn:
		if !slices.ContainsFunc(s.names[at+1:min(at+4, len(s.names))], isRaise) {
			s.signal.Sender = unknownSender
		}
	// A handler for a fault may also give up with abort, or crash in its turn.
	case trap.Number != 0 && (handled.Info == trap && s.raisedItself() || slices.Contains(handler, "faulthandler_fatal_error")):
		s.signal = trap
	default:
		return false
	}
	s.frames, s.names = s.frames[at+1:], s.names[at+1:]
	return true
}

func (s *crashSite) describe() *report.Crash {
	crash := &report.Crash{TID: s.info.Signal.TID, Signal: unix.SignalName(s.signal.Number)}
	switch {
	case s.signal.Origin == native.Fault:
		crash.Address = new(report.Addr(s.signal.Address))
	case s.raisedItself():
		crash.SentBy = report.Itself
	case s.signal.Origin == native.Sent:
		crash.SentBy, crash.SenderPID = report.AnotherProcess, max(s.signal.Sender, 0)
	}
	return crash
}

// stackExhausted relies on a frame's own addresses faulting only when the stack has run out.
func (s *crashSite) stackExhausted() bool {
	const probed, redZone, shallow = 64 << 10, 512, 256 << 10
	if len(s.frames) == 0 || s.signal.Origin == native.Sent || s.signal.Number != syscall.SIGSEGV {
		return false
	}
	first, last := s.frames[0], s.frames[len(s.frames)-1]
	if s.signal.Origin == native.Fault {
		return s.signal.Address != first.PC && native.Range{Start: first.SP - min(first.SP, probed), End: max(first.CFA, first.SP+redZone)}.Contains(s.signal.Address) && first.SP > probed
	}
	// With no room for a handler's frame, the kernel kills the process and forgets the first fault.
	if end, found := s.info.Arch.GuardEnd(s.space, s.ident); found && first.SP < end+redZone && first.SP+probed > end {
		return true
	}
	mapping, _ := s.space.MappingFrom(first.SP - redZone)
	atEnd := !mapping.Contains(first.SP-redZone) || !mapping.Write
	return atEnd && first.SP > probed && (mapping.Path != "[stack]" || last.SP-first.SP > shallow)
}

func (s *crashSite) badJump() bool {
	if len(s.frames) == 0 {
		return false
	}
	// A jump to an impossible address faults at the jump. One to a possible address faults there.
	pc := s.frames[0].PC
	return s.signal.Origin == native.Fault && s.signal.Address == pc || s.signal.Origin == native.Kernel && s.space.TransfersControl(pc)
}
