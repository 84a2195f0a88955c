package diagnose

import (
	"fmt"
	"testing"

	"github.com/pystackx/pystackx/report"
)

// Each case is a hang, and then changes that each make it healthy.
func TestEachRuleAndItsHealthyTwins(t *testing.T) {
	type (
		process = report.Process
		task    = report.Task
		needs   = [][]report.Party
		twin    = func(*process)
	)
	long := func(tid int, w wait, holds ...report.LockID) *thread {
		return &thread{TID: tid, Wait: &w, Holds: holds, AsleepSeconds: 2, Frames: stack("py:f")}
	}
	with := func(t *thread, change func(*thread)) *thread { change(t); return t }
	of := func(threads ...*thread) process { return process{PID: 1, PythonVersion: "3", Threads: threads} }
	where := func(p process, change twin) process { change(&p); return p }
	a := report.LockID{Offset: 0x10}
	b := report.LockID{Offset: 0x20}
	onLock := func(id report.LockID) *wait { return &wait{Kind: report.OnLock, Lock: id} }
	sleeps := wait{Kind: report.OnSleep, Timed: true, LeftSeconds: 99}
	event := wait{Kind: report.OnEvent}
	queued := wait{Kind: report.OnFuture, Queued: true, Needs: needs{{{Pool: 9}}}}
	worker := func(tid int, w wait) *thread { return with(long(tid, w), func(t *thread) { t.Pool = 9 }) }
	calls := func(tid int) *thread {
		return long(tid, wait{Kind: report.OnSocket, Peer: &report.Peer{Address: "db", State: report.Unanswered, SilentSeconds: 2}})
	}
	connects := wait{Kind: report.OnConnection, Lock: a, Timed: true}
	limited := wait{Kind: report.OnSemaphore, Lock: a}
	brief := func(at int) twin { return func(p *process) { p.Threads[at].AsleepSeconds = 0.9 } }
	timed := func(at int) twin { return func(p *process) { p.Threads[at].Wait.Timed = true } }
	partly := func(p *process) { p.SomeThreads = true }
	busy := func(p *process) { p.Threads = append(p.Threads, &thread{TID: 99}) }
	for _, c := range []struct {
		want  string
		hang  func() process
		twins []twin
	}{
		{"deadlock[]+task+task inferred", func() process {
			return where(of(&thread{TID: 1}), func(p *process) {
				p.Tasks = []*task{{ID: 1, Wait: onLock(b), Holds: []report.LockID{a}}, {ID: 2, Wait: onLock(a), Holds: []report.LockID{b}}}
			})
		}, []twin{
			func(p *process) { p.Tasks[0].Wait.Timed = true },
			func(p *process) {
				p.Tasks = append(p.Tasks, &task{ID: 3, Awaits: []report.Addr{1}, Wait: &wait{Kind: report.OnFuture, Timed: true}})
			},
		}},
		{"deadlock[1]+task inferred", func() process {
			return where(of(&thread{TID: 1, Wait: onLock(a)}, &thread{TID: 2}), func(p *process) {
				p.Tasks = []*task{{ID: 1, TID: 1, Wait: &sleeps, Holds: []report.LockID{a}}}
			})
		}, []twin{timed(0), func(p *process) { p.Tasks[0].TID = 2 }}},
		{"deadlock[2 3]", func() process { return of(&thread{TID: 1}, worker(2, queued), worker(3, queued)) },
			[]twin{timed(1), partly, func(p *process) { p.Threads[2].Wait = nil }}},
		{"deadlock[2 3] inferred", func() process { return of(&thread{TID: 1}, long(2, limited, a), long(3, limited, a)) },
			[]twin{timed(1), partly, func(p *process) { p.Threads[1].Wait.Size, p.Threads[2].Wait.Size = 3, 3 }}},
		{"orphaned-lock[1] inferred", func() process {
			return where(of(&thread{TID: 1, Wait: onLock(a)}), func(p *process) { p.Forked = true })
		}, []twin{busy, partly, func(p *process) { p.Forked = false }, func(p *process) { p.HandlesSignals, p.ExpectsSignal = true, true }}},
		{"orphaned-lock[1] inferred", func() process {
			waiter := long(1, wait{Kind: report.OnProcessLock, Shared: true, Lock: report.LockID{Inode: 5}, Others: []report.Other{{PID: 1}}})
			return where(of(waiter), func(p *process) { p.Lacks = []report.LockID{{Inode: 5}} })
		}, []twin{
			func(p *process) { p.Holds, p.Lacks = p.Lacks, nil },
			func(p *process) { p.Lacks = []report.LockID{{Inode: 6}} },
			func(p *process) { p.Threads[0].Wait.Others = []report.Other{{PID: 1}, {PID: 7}} },
		}},
		{"left-by-fork[1] inferred", func() process {
			waiter := &thread{TID: 1, Wait: &wait{Kind: report.OnFutex}, Frames: stack("py:f wait")}
			waiter.Frames[1].Module = "/lib/libgomp.so.1"
			return where(of(waiter), func(p *process) { p.Forked = true })
		}, []twin{
			func(p *process) { p.Forked = false },
			func(p *process) { p.Threads = append(p.Threads, &thread{TID: 2, Frames: p.Threads[0].Frames[1:]}) },
		}},
		{"full-pipe[1 2]", func() process {
			return of(long(1, wait{Kind: report.OnChild, BlockedWriter: &report.Writer{PID: 2, TID: 2, AsleepSeconds: 2}}))
		}, []twin{
			func(p *process) { p.Threads[0].Wait.BlockedWriter.AsleepSeconds = 0.5 },
			func(p *process) {
				p.Threads[0].TID, p.Threads = 5, append(p.Threads, long(1, wait{Kind: report.OnQueue}))
			},
		}},
		{"open-pipe[1] inferred", func() process {
			return of(long(1, wait{Kind: report.OnPipe, Others: []report.Other{{PID: 7, Stray: true}}}))
		}, []twin{brief(0), func(p *process) { p.Threads[0].Wait.Others[0] = report.Other{PID: 7, Descendant: true} }}},
		{"loop-blocked[1]", func() process {
			return of(with(long(1, sleeps), func(t *thread) { t.Loop = &report.Loop{Busy: true, Tasks: 2} }))
		}, []twin{
			brief(0), func(p *process) { p.Threads[0].Loop.Busy = false }, func(p *process) { p.Threads[0].Loop.Tasks = 0 },
			func(p *process) { p.Threads[0].State = report.Stopped },
		}},
		{"spinning[1 2] inferred", func() process {
			return of(&thread{TID: 1, KeptGIL: true, CPUSeconds: 3}, &thread{TID: 2, Wait: &wait{Kind: report.OnGIL, OwnerTID: 1}})
		}, []twin{
			func(p *process) { p.Threads[0].KeptGIL = false }, func(p *process) { p.Threads[0].CPUSeconds = 0.9 },
			func(p *process) { p.Threads[1].Wait.LongestSeconds = 0.3 },
		}},
		{"pool-exhausted[1 2 3]", func() process { return of(long(1, sleeps, a), long(2, connects), long(3, connects)) },
			[]twin{brief(0), func(p *process) { p.Threads[0].Wait.LeftSeconds = 1 }, func(p *process) { p.Threads = p.Threads[:2] }}},
		{"pool-exhausted[4 1 2 3]", func() process { return of(long(1, queued), long(2, queued), long(3, queued), worker(4, sleeps)) },
			[]twin{brief(3), partly}},
		{"exit-blocked[2]", func() process {
			return where(of(long(1, wait{Kind: report.OnJoin, OwnerTID: 2}), long(2, sleeps)), func(p *process) { p.Exiting = true })
		}, []twin{brief(1), func(p *process) { p.Exiting = false }}},
		{"silent-peer[1 2 3]", func() process { return of(calls(1), calls(2), calls(3)) }, []twin{
			func(p *process) { p.Threads[0].Wait.Peer.State = report.Answered },
			func(p *process) { p.Threads[0].Wait.Peer.SilentSeconds = 0.5 },
			func(p *process) { p.Threads[0].Wait.Peer.Address = "cache" },
			func(p *process) { p.Threads[0].Frames = stack("py:f site:blpop") },
		}},
		{"standstill[1 2]", func() process { return of(long(1, event), long(2, wait{Kind: report.OnQueue})) }, []twin{
			brief(1), timed(1), busy, partly, func(p *process) { p.HandlesSignals = true }, func(p *process) { p.ExpectsSignal = true },
			func(p *process) { p.Threads[1].Wait.Shared = true },
		}},
	} {
		checkFindings(t, c.want, report.New(new(c.hang())), c.want)
		for i, heal := range c.twins {
			healthy := c.hang()
			heal(&healthy)
			checkFindings(t, fmt.Sprint("twin ", i, " of ", c.want), report.New(&healthy), "")
		}
	}
}
