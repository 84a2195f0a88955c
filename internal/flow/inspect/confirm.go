package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/waits"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

// A dump waits for no more than holdPeriod, and quietPeriod for each try: 90 ms in all.
const (
	// quietPeriod is two of the interpreter's switch intervals.
	quietPeriod = 10 * time.Millisecond
	// confirmTries allows for a signal, or our own stop, waking a thread that is stuck.
	confirmTries = 3
	// holdPeriod is for how long a thread must keep the GIL from others.
	holdPeriod = 60 * time.Millisecond
)

// An Opener opens a running process.
type Opener func(pid int) (*live.Process, error)

// AddFindings is for a report of processes that are running on this machine, and were read with options. Threads are
// read at different moments, so a finding counts only if they then sleep on, to the end of a second reading
// that agrees.
func AddFindings(ctx context.Context, r *report.Report, open Opener, options Options) {
	plain := Options{Threads: options.Threads, Unstopped: options.Unstopped, AmongOthers: true, Host: options.Host, Memo: &work.Memo{}}
	plain.Masker = options.Masker
	defer plain.Memo.Close()
	if options.Threads.All() {
		follow(ctx, r, open, plain)
	}
	watchGILHolders(r.All())
	r.Findings = findingsOf(r)
	doubted := slices.DeleteFunc(slices.Clone(r.Findings), needsNoSecondReading)
	for try := 0; try < confirmTries && len(doubted) > 0 && ctx.Err() == nil; try++ {
		sleeps := watchSleepers(r, doubted)
		time.Sleep(quietPeriod)
		quiet := slices.DeleteFunc(slices.Clone(doubted), sleeps.anyRan)
		plain.Host = &waits.Host{}
		plain.Tasks = options.Tasks && slices.ContainsFunc(quiet, namesTasks)
		plain.paused = func(tid int) { delete(sleeps, tid) }
		again := findingsOf(readAgain(ctx, r, quiet, open, plain))
		for _, f := range quiet {
			// A thread that runs on during a reading leaves an old wait beside the locks that it has taken since.
			// A full pipe rests on no locks.
			torn := f.Kind != report.FullPipe && sleeps.anyRan(f)
			f.Confirmed = !torn && slices.ContainsFunc(again, func(g *report.Finding) bool { return agree(f, g) })
		}
		doubted = slices.DeleteFunc(doubted, func(f *report.Finding) bool { return f.Confirmed })
	}
	r.Findings = slices.DeleteFunc(r.Findings, func(f *report.Finding) bool { return slices.Contains(doubted, f) })
	dropOwnHolds(r, doubted)
	if !options.Tasks && !options.SomeTasks {
		dropOtherTasks(r)
	}
}

// dropOwnHolds is for a thread that only seemed to wait for itself, as it got the lock between two looks at it.
func dropOwnHolds(r *report.Report, refuted []*report.Finding) {
	seemed := map[int]bool{}
	for _, f := range refuted {
		if f.Kind == report.Deadlock && len(f.TIDs) == 1 {
			seemed[f.TIDs[0]] = true
		}
	}
	for _, p := range r.All() {
		for _, t := range p.Threads {
			if w := t.Wait; seemed[t.TID] && w != nil && w.OwnerTID == t.TID {
				w.OwnerTID = 0
				w.Inferred = false
				t.Holds = slices.DeleteFunc(t.Holds, func(lock report.LockID) bool { return lock == w.Lock })
			}
		}
	}
}

func namesTasks(f *report.Finding) bool { return len(f.Tasks) > 0 }

// needsNoSecondReading is true of the findings that say only who has waited for how long, or that rest on a whole watch.
func needsNoSecondReading(f *report.Finding) bool {
	return f.Kind == report.Contention || f.Kind == report.SilentPeer || f.Kind == report.OddOneOut ||
		f.Kind == report.SpinningThread && !f.Inferred
}

// mayGrow is true of the findings to which a busy service keeps adding waiters, after the first member.
func mayGrow(f *report.Finding) bool {
	return f.Kind == report.PoolExhausted || f.Kind == report.SpinningThread
}

func agree(f, g *report.Finding) bool {
	sameSpot := func(a, b report.Step) bool {
		return a.TID == b.TID && a.Task == b.Task && (a.PythonFrame == nil) == (b.PythonFrame == nil) &&
			(a.PythonFrame == nil || f.Kind == report.LoopBlocked || a.PythonFrame.Line == b.PythonFrame.Line)
	}
	if f.Kind != g.Kind || !sameSpot(f.Steps[0], g.Steps[0]) {
		return false
	}
	return mayGrow(f) || slices.Equal(f.TIDs, g.TIDs) && slices.Equal(f.Tasks, g.Tasks)
}

// findingsOf also writes the owners that were inferred into the waits.
func findingsOf(r *report.Report) []*report.Finding {
	findings, owners := diagnose.Findings(r)
	for wait, owner := range owners {
		owner.Set(wait)
	}
	return findings
}

// watchGILHolders looks for a running thread that does not hand over the GIL. One that does must sleep to get it back.
func watchGILHolders(processes []*report.Process) {
	const interval = 2 * time.Millisecond
	sleeps := map[*report.Thread]int{}
	for _, p := range processes {
		for _, t := range p.Threads {
			if t.GIL == report.Holding && t.State == report.Running && t.CPUSeconds >= known.Long/2 &&
				slices.ContainsFunc(p.Threads, func(other *report.Thread) bool {
					return other.Wait != nil && other.Wait.Kind == report.OnGIL && other.Wait.OwnerTID == t.TID
				}) {
				sleeps[t] = -1
			}
		}
	}
	for started := time.Now(); len(sleeps) > 0 && time.Since(started) < holdPeriod; time.Sleep(interval) {
		for t, before := range sleeps {
			status, _ := procfs.Thread(t.TID).Status()
			sleeps[t] = status.Sleeps
			if status.State != 'R' || status.Switches == 0 ||
				before >= 0 && status.Sleeps != before {
				delete(sleeps, t)
			}
		}
	}
	for t := range sleeps {
		t.KeptGIL = true
	}
}

// sleepers has the threads that must not run if their findings are true, by id.
type sleepers map[int]procfs.RunCounter

func (s sleepers) anyRan(f *report.Finding) bool {
	return slices.ContainsFunc(f.TIDs, func(tid int) bool {
		sleep, watched := s[tid]
		return watched && sleep.Ran()
	})
}

func watchSleepers(r *report.Report, findings []*report.Finding) sleepers {
	wakes := map[int]bool{}
	for _, p := range r.All() {
		for _, t := range p.Threads {
			// Those that wait for the GIL wake to ask for it.
			wakes[t.TID] = t.Wait == nil && (t.Loop == nil || !t.Loop.Dormant) ||
				t.Wait != nil && (t.Wait.Timed || t.Wait.Kind == report.OnGIL || t.Wait.Kind == report.OnWorld)
		}
	}
	sleeps := sleepers{}
	for _, f := range findings {
		for _, tid := range f.TIDs {
			if f.Kind == report.FullPipe || !wakes[tid] && !mayGrow(f) && f.Kind != report.LoopBlocked &&
				(r.Hang == nil || f.Kind != report.ExitBlocked) {
				sleeps[tid] = procfs.Thread(tid).WatchSleep()
			}
		}
	}
	return sleeps
}

// readAgain reads the processes that the findings name, and those at the other ends of their waits.
func readAgain(ctx context.Context, r *report.Report, findings []*report.Finding, open Opener, options Options) *report.Report {
	wanted := map[int]bool{}
	for _, f := range findings {
		for _, pid := range f.PIDs {
			wanted[pid] = true
		}
	}
	for _, p := range r.All() {
		for _, t := range p.Threads {
			if t.Wait != nil && slices.ContainsFunc(findings,
				func(f *report.Finding) bool { return slices.Contains(f.TIDs, t.TID) }) {
				for _, other := range t.Wait.Others {
					wanted[other.PID] = true
				}
			}
		}
	}
	again := &report.Report{Hang: r.Hang, WatchSeconds: r.WatchSeconds}
	for _, first := range r.All() {
		// The main thread of an exit is in the parent of a child that blocks it.
		if !wanted[first.PID] && !first.Exiting {
			continue
		}
		options.earlier = first
		if process, err := openLive(ctx, open, first.PID, options); err == nil {
			again.Processes = append(again.Processes, process)
		}
	}
	return again
}

// carryOver keeps what a first reading has learnt of a thread over time, as that reading may itself have woken it.
func carryOver(threads []*report.Thread, earlier *report.Process) {
	before := map[int]*report.Thread{}
	for _, t := range earlier.Threads {
		before[t.TID] = t
	}
	for _, t := range threads {
		if first := before[t.TID]; first != nil && first.Syscall == t.Syscall ||
			first != nil && t.Syscall == "restart_syscall" {
			t.AsleepSeconds = max(t.AsleepSeconds, first.AsleepSeconds)
			t.Progress = first.Progress
			t.KeptGIL = first.KeptGIL && t.GIL == report.Holding
		}
	}
}

func openLive(ctx context.Context, open Opener, pid int, options Options) (*report.Process, error) {
	target, err := open(pid)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	return Live(ctx, target, options)
}
