package live

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/native"
)

// tolerance is how late a time-out may come before that is worth a warning.
const tolerance = 250 * time.Millisecond

// A rescuer hides a stop from the system call that it cut. Its methods run on the tracer's thread.
type rescuer struct {
	// began bounds when a stopped thread's call began, by CLOCK_MONOTONIC.
	began func(tid int) (earliest, latest int64)
	// wakeAt asks for the thread to be stopped again at a call's deadline. If it is nil, time-outs begin afresh.
	wakeAt func(tid int, deadline int64)
	warn   func(tid int, name, problem string)
	seen   *sightings
}

// cutCall returns the call from which a stopped thread is returning. detoured says that it is in the trampoline.
func cutCall(tid int, regs *registerSet) (c *call, detoured bool) {
	number, result, possible := regs.syscallResult()
	if !possible {
		return nil, false
	}
	c = &call{Syscall: *hostArch.ThreadInSyscall(number, regs.arguments(), 0, 0).Syscall, result: result}
	if kindOfCall(c.Name) < waiting {
		return nil, false
	}
	memory := stoppedMemory(tid)
	c.pc, c.sp = regs.place()
	if saved, found := savedAt(memory, c.pc, c.sp); found {
		if isRestart(result) || !followsSyscall(memory, c.pc) {
			result = -int64(unix.EINTR)
		}
		if result < 0 && result != -int64(unix.EINTR) {
			return nil, false // it has failed by itself
		}
		if saved.Done > 0 {
			result = saved.Done + max(result, 0)
		}
		c.Args, c.pc, c.sp, c.deadline, c.result = saved.Args, saved.PC, saved.SP, saved.Deadline, result
		return c, true
	}
	if result < 0 && result != -int64(unix.EINTR) || !followsSyscall(memory, c.pc) {
		return nil, false
	}
	return c, false
}

// isRestart knows the kernel's own codes for a call that it will repeat.
func isRestart(result int64) bool { return -516 <= result && result <= -512 }

func followsSyscall(memory native.Memory, pc native.Addr) bool {
	var code [len(syscallInstruction)]byte
	return memory.Read(pc.Add(-len(code)), code[:]) == nil && string(code[:]) == syscallInstruction
}

// rescue has a thread go on with its call once it is resumed. It reports whether it has seen to that.
func (r *rescuer) rescue(tid int, regs registerSet) bool {
	c, detoured := cutCall(tid, &regs)
	if c == nil {
		return false
	}
	rest, err := r.remainderOf(tid, &regs, c, detoured)
	if rest != nil && err == nil && !handlerIsDue(tid) {
		if err = r.resumeCall(tid, &regs, c, rest); err == nil {
			return regs.store(tid) == nil
		}
	}
	if err != nil && !errors.Is(err, errEndedByHandler) {
		r.warn(tid, c.Name, fmt.Sprintf("may have ended early, and could not be continued: %v", err))
	}
	if detoured {
		regs.returnFrom(c)
		_ = regs.store(tid)
	}
	return false
}

var errEndedByHandler = errors.New("a signal handler has ended the call")

func (r *rescuer) remainderOf(tid int, regs *registerSet, c *call, detoured bool) (*remainder, error) {
	p := planner{memory: stoppedMemory(tid), place: func(size int) native.Addr { return scratchAt(c.sp, size) }}
	if !detoured {
		// Most calls are plainly whole, whatever their descriptor is.
		asked := false
		p.file = func(uint64) openFile {
			asked = true
			return openFile{}
		}
		if rest, err := p.plan(c); rest == nil && err == nil && !asked {
			return nil, nil
		}
		if err := recoverFirstArgument(tid, regs, c, r.seen); err != nil {
			return nil, err
		}
	}
	p.file = func(descriptor uint64) openFile { return describeFile(tid, descriptor) }
	return p.plan(c)
}

func (r *rescuer) resumeCall(tid int, regs *registerSet, c *call, rest *remainder) error {
	timed, expired := r.keepDeadline(tid, c)
	switch {
	case expired:
		regs.returnFrom(c)
	case !timed && c.result <= 0:
		regs.repeatCall(c.pc, c.sp, rest.args)
	default:
		if err := detour(tid, regs, c, rest); err != nil && c.result > 0 {
			return err
		} else if err != nil {
			regs.repeatCall(c.pc, c.sp, rest.args)
			r.warn(tid, c.Name, fmt.Sprintf("began its time-out afresh: %v", err))
		} else if timed {
			r.wakeAt(tid, c.deadline)
		}
	}
	return nil
}

// keepDeadline sets a call's deadline, or its result if that has passed. A time-out is never made early.
func (r *rescuer) keepDeadline(tid int, c *call) (timed, expired bool) {
	now := monotonicNow()
	earliest, latest := now, now
	if c.deadline == 0 {
		earliest, latest = r.began(tid)
	}
	if r.wakeAt == nil {
		latest = now
	}
	if r.wakeAt == nil && time.Duration(now-earliest) < tolerance {
		return false, false
	}
	l, err := limitOf(c, stoppedMemory(tid), func(descriptor uint64, option int) (time.Duration, error) {
		if kind := describeFile(tid, descriptor).kind; kind != unix.S_IFSOCK && kind != 0 {
			return noTimeout, nil
		}
		timeout, err := socketTimeout(tid, descriptor, option)
		return cmp.Or(timeout, noTimeout), err
	})
	switch {
	case err != nil && c.result < 0 && time.Duration(now-earliest) > tolerance:
		r.warn(tid, c.Name, fmt.Sprintf("began its time-out afresh, as that could not be read: %v", err))
		return false, false
	case err != nil, l.timeout == noTimeout:
		return false, false
	}
	if late := min(time.Duration(latest-earliest), l.timeout); late > tolerance {
		r.warn(tid, c.Name, fmt.Sprintf("may time out up to %v late", late.Round(10*time.Millisecond)))
	}
	if r.wakeAt == nil {
		return false, false
	}
	if c.deadline == 0 {
		c.deadline = latest + int64(l.timeout)
	}
	if c.deadline <= now {
		c.result = l.result
	}
	return true, c.deadline <= now
}

// abandon lets a call end as a signal would have ended it. It takes the thread out of the trampoline.
func abandon(tid int) {
	var regs registerSet
	if regs.load(tid) != nil {
		return
	}
	if c, detoured := cutCall(tid, &regs); detoured {
		regs.returnFrom(c)
		_ = regs.store(tid)
	}
}

// handlerIsDue reports whether a signal that would have cut the call anyway is waiting for the thread.
func handlerIsDue(tid int) bool {
	s := procfs.StatusOf(tid)
	return s.Pending&^s.Blocked&s.Caught != 0
}
