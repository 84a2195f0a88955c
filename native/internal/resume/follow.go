package resume

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native/internal/ptrace"
)

// tolerance is how late a time-out may come before that is worth a warning.
const tolerance = 250 * time.Millisecond

// A Follower continues cut calls for a tracer that stays. It follows each to its end, so that the call can be given the
// time-out that it first had, and so that a real signal finds the thread in its own code.
type Follower struct {
	// onTracer runs a job on the tracer's OS thread.
	onTracer func(job func())
	warn     func(string)
	resumed  map[int]*resumption // by thread
	sleeps   sleepLog
}

// NewFollower is called before the command starts. onTracer is called from other goroutines.
func NewFollower(onTracer func(job func()), warn func(string)) *Follower {
	f := &Follower{onTracer: onTracer, warn: warn, resumed: map[int]*resumption{}}
	f.sleeps.sleeps = map[int]sleep{}
	f.sleeps.swept = monotonicNow()
	return f
}

// WatchSleepers notes when threads go to sleep, until closed. threads returns the process of each.
func (f *Follower) WatchSleepers(threads func() map[int]int, closed <-chan struct{}) {
	f.sleeps.keep(threads, closed)
}

// BeforeWaking is for a thread that the tracer is about to wake.
func (f *Follower) BeforeWaking(tid int) { f.sleeps.noteArgument(tid) }

// Follows reports whether a thread must be resumed with PTRACE_SYSCALL.
func (f *Follower) Follows(tid int) bool {
	r := f.resumed[tid]
	return r != nil && !r.left
}

// AtCallStop is for a thread that is entering or leaving a resumed call.
func (f *Follower) AtCallStop(tid int) {
	switch r := f.resumed[tid]; {
	case r == nil:
	case !r.entered:
		r.entered = true
		r.steer(tid)
	default:
		// The call may have been cut again. The kernel repeats a call only from a stop on the way to a signal.
		r.left = true
		_ = ptrace.Request(unix.PTRACE_INTERRUPT, tid, 0)
	}
}

// Forget is for a thread that has ended or called exec.
func (f *Follower) Forget(tid int) { f.take(tid) }

func (f *Follower) take(tid int) *resumption {
	r := f.resumed[tid]
	delete(f.resumed, tid)
	if r != nil && r.alarm != nil {
		r.alarm.Stop()
	}
	return r
}

// Abandon lets a resumed call end as a real signal ends it.
func (f *Follower) Abandon(tid int) {
	r := f.take(tid)
	var regs ptrace.Registers
	switch {
	case r == nil:
	case !r.entered:
		r.abandon(tid)
	case r.detoured && regs.Load(tid) == nil:
		if c := cutCall(tid, &regs); c != nil {
			mender{tid: tid, regs: &regs}.returnFrom(c)
		}
	}
}

// Mend is for a thread at a stop that the program would not have had alone.
func (f *Follower) Mend(tid int) {
	var regs ptrace.Registers
	earlier := f.take(tid)
	if regs.Load(tid) != nil {
		return
	}
	m := mender{tid: tid, regs: &regs}
	notBegun := earlier != nil && !earlier.entered
	switch {
	case notBegun && earlier.isOverdue():
		m.timeOut(&earlier.call, earlier.timedOut)
		return
	case notBegun:
		f.follow(tid, earlier)
		return
	}
	switch c := cutCall(tid, &regs); {
	case c == nil:
	case earlier != nil && earlier.isOverdue():
		m.timeOut(c, earlier.timedOut)
	default:
		f.goOn(m, c, earlier)
	}
}

func (r *resumption) isOverdue() bool { return r.deadline != 0 && r.deadline <= monotonicNow() }

// timeOut gives a call that has done nothing the result of a time-out. Any other keeps its count.
func (m mender) timeOut(c *call, result int64) {
	if c.result == interrupted {
		c.result = result
	}
	m.returnFrom(c)
}

// goOn takes earlier if the call has been cut before, and otherwise nil.
func (f *Follower) goOn(m mender, c *call, earlier *resumption) {
	began := f.sleeps.annotate(m.tid, c)
	if earlier != nil {
		c.seenArgument = &earlier.Args[0]
	}
	r, err := m.mend(c)
	switch {
	case err != nil:
		f.warn(Warning(m.tid, c.Name, err.Error()))
	case r == nil:
	case earlier != nil:
		r.deadline = earlier.deadline
		r.timedOut = earlier.timedOut
		f.follow(m.tid, r)
	default:
		f.setDeadline(m, r, began)
		leftToKernel := r.restarts && !r.steered && r.deadline == 0
		if !leftToKernel {
			f.follow(m.tid, r)
		}
	}
}

// setDeadline never makes a time-out early.
func (f *Follower) setDeadline(m mender, r *resumption, began sleep) {
	l, err := m.planner(&r.call).limitOf(&r.call)
	if err != nil {
		// The kernel never restarts a call on a socket that has a time-out, so only the others can have one.
		mayHaveTimeout := !r.restarts && !r.detoured
		if waited := time.Duration(monotonicNow() - began.earliest); waited > tolerance && mayHaveTimeout {
			f.warn(Warning(m.tid, r.Name, fmt.Sprintf("began its time-out afresh, as that could not be read: %v", err)))
		}
		return
	}
	if l.timeout == noTimeout {
		return
	}
	if late := min(time.Duration(began.latest-began.earliest), l.timeout); late > tolerance {
		f.warn(Warning(m.tid, r.Name, fmt.Sprintf("may time out up to %v late", late.Round(10*time.Millisecond))))
	}
	r.deadline = began.latest + int64(l.timeout)
	r.timedOut = l.result
}

// follow keeps a resumed call in view, and interrupts it at its deadline.
func (f *Follower) follow(tid int, r *resumption) {
	f.resumed[tid] = r
	if r.deadline == 0 {
		return
	}
	interrupt := func() {
		if f.resumed[tid] == r {
			_ = ptrace.Request(unix.PTRACE_INTERRUPT, tid, 0)
		}
	}
	r.alarm = time.AfterFunc(time.Duration(r.deadline-monotonicNow()), func() { f.onTracer(interrupt) })
}

// Leave warns of the threads that will be left in the trampoline, with no tracer to take them out.
func (f *Follower) Leave() {
	for tid, r := range f.resumed {
		if r.detoured && !r.left {
			f.warn(Warning(tid, r.Name, leftInTrampoline))
		}
	}
}
