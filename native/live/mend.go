package live

import (
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/trampoline"
)

// This file hides a stop from the system call that it cut. All of it runs on the tracer's thread.

const interrupted = -int64(unix.EINTR)

// A call is a system call as the program made it, and what it would return now.
type call struct {
	native.Syscall
	number int
	// pc is just after the instruction that made it.
	pc, sp native.Addr
	result int64
	// restarts is set if the kernel is about to repeat the call by itself.
	restarts bool
	// detoured is set if the thread is making the rest of the call from the trampoline, and over if that has ended by itself.
	detoured, over bool
	// slept is set if the thread was seen asleep in the call. Only such a call is likely to have been cut.
	slept bool
	// seenArgument is its first argument as it was seen before the stop, if it was.
	seenArgument *uint64
}

// cutCall returns the call from which a stopped thread is returning, or nil if a stop cannot have changed its result.
func cutCall(tid int, regs *registerSet) *call {
	memory := stoppedMemory(tid)
	number, result, possible := regs.syscallResult()
	pc, sp := regs.place()
	if frame, returned, found := trampoline.Find(hostArch, memory, pc, sp); found {
		c := newCall(int(frame.Number), frame.Args, frame.PC, frame.SP, frame.Done)
		c.detoured = true
		if returned && result != interrupted && !isRestart(result) {
			c.result += max(result, 0)
			c.over = result <= 0
		}
		return c
	}
	if !possible {
		return nil
	}
	if returnsTo, restarts := regs.restartPoint(memory); restarts {
		c := newCall(number, regs.arguments(), returnsTo, sp, interrupted)
		c.restarts = true
		return c
	}
	if result <= 0 && result != interrupted || !followsSyscall(memory, pc) {
		return nil
	}
	return newCall(number, regs.arguments(), pc, sp, result)
}

func newCall(number int, args [6]uint64, pc, sp native.Addr, result int64) *call {
	named := hostArch.ThreadInSyscall(number, args, sp, pc).Syscall
	return &call{Syscall: *named, number: number, pc: pc, sp: sp, result: result}
}

// isRestart knows the kernel's own codes for a call that it will repeat.
func isRestart(result int64) bool { return -516 <= result && result <= -512 }

func followsSyscall(memory native.Memory, pc native.Addr) bool {
	var code [len(syscallInstruction)]byte
	return memory.Read(pc.Add(-len(code)), code[:]) == nil && string(code[:]) == syscallInstruction
}

// A resumption is a cut call that will go on when its thread is resumed.
type resumption struct {
	call
	// steered is set if the thread must be stopped as it enters the call, for [resumption.steer].
	steered bool

	// The rest is for a tree, which follows the call to its end.
	entered, left bool
	// deadline is when the call times out, by CLOCK_MONOTONIC, or 0. timedOut is its result then.
	deadline, timedOut int64
	alarm              *time.Timer
}

// A mender continues the cut calls of one stopped thread.
type mender struct {
	tid  int
	regs *registerSet
}

var errEndedByHandler = errors.New("a signal handler has ended the call")

// mend returns nil if the call is to return what it has. With an error, that may be less than it would have had alone.
func (m mender) mend(c *call) (*resumption, error) {
	if c.restarts {
		return m.restart(c)
	}
	r, err := m.resume(c)
	if r == nil && c.detoured {
		m.returnFrom(c)
	}
	if err != nil && !errors.Is(err, errEndedByHandler) {
		return nil, fmt.Errorf("may have ended early, and could not be continued: %w", err)
	}
	return r, nil
}

func (m mender) returnFrom(c *call) {
	m.regs.returnFrom(c)
	_ = m.regs.store(m.tid) // it may have been killed
}

// restart is for a call that the kernel repeats. Only a resumable one is known to keep its deadline then.
func (m mender) restart(c *call) (*resumption, error) {
	switch kind := kindOfCall(c.Name); {
	case restartMayKill(m.tid, &c.Syscall):
		m.regs.repeatCall(c)
		return &resumption{call: *c, steered: resultReplacesArgument}, m.regs.store(m.tid)
	case kind == unknownCall && c.slept:
		return nil, errors.New("begins afresh, with any time-out that it has")
	case kind < waiting:
		return nil, nil
	}
	return &resumption{call: *c}, nil
}

func (m mender) resume(c *call) (*resumption, error) {
	mayBeCut := kindOfCall(c.Name) >= waiting || c.result == interrupted || kindOfCall(c.Name) == unknownCall && c.slept
	if c.over || !mayBeCut {
		return nil, nil
	}
	lost := m.recoverFirstArgument(c)
	rest, err := m.planner(c).plan(c)
	switch {
	case rest == nil && err == nil:
		return nil, nil
	case handlerIsDue(m.tid):
		return nil, errEndedByHandler
	case lost != nil:
		return nil, lost
	case err != nil:
		return nil, err
	case c.result == interrupted:
		m.regs.repeatCall(c)
		return &resumption{call: *c}, m.regs.store(m.tid)
	}
	if err := detour(m.tid, m.regs, c, rest); err != nil {
		return nil, err
	}
	c.detoured = true
	return &resumption{call: *c, steered: true}, m.regs.store(m.tid)
}

// recoverFirstArgument is for arm64, where the result replaces it. One that is lost becomes a descriptor that names no file.
func (m mender) recoverFirstArgument(c *call) (err error) {
	if c.detoured {
		return nil
	}
	c.Args[0], err = keptFirstArgument(m.tid, m.regs)
	if err == nil || errors.Is(err, errEndedByHandler) {
		return err
	}
	if c.seenArgument != nil {
		c.Args[0] = *c.seenArgument
		return nil
	}
	c.Args[0] = math.MaxInt32
	return err
}

func (m mender) planner(c *call) planner {
	return planner{
		memory:   stoppedMemory(m.tid),
		place:    func(size int) native.Addr { return scratchAt(c.sp, size) },
		file:     func(descriptor uint64) openFile { return describeFile(m.tid, descriptor) },
		settings: func(descriptor uint64) (fileSettings, error) { return readSettings(m.tid, descriptor) },
	}
}

// steer is called as the thread enters its call again. See [trampoline] for the instructions that are skipped.
func (r *resumption) steer(tid int) {
	var regs registerSet
	if !r.steered || regs.load(tid) != nil {
		return
	}
	skipped := 0
	if r.detoured {
		skipped = 2 * len(syscallInstruction)
	}
	regs.steerEntry(tid, r.number, skipped)
	_ = regs.store(tid) // it may have been killed
}

// abandon is for a thread that has a real signal before it has entered its call again. The call ends as that would have ended it.
func (r *resumption) abandon(tid int) {
	var regs registerSet
	if !r.restarts && regs.load(tid) == nil {
		mender{tid: tid, regs: &regs}.returnFrom(&r.call)
	}
}

// handlerIsDue reports whether a signal that would have cut the call anyway is waiting for the thread.
func handlerIsDue(tid int) bool {
	s := procfs.StatusOf(tid)
	return s.Pending&^s.Blocked&s.Caught != 0
}
