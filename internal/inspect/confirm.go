package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/pystackx/pystackx/internal/capture"
	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

const (
	// quietPeriod is two of the interpreter's switch intervals.
	quietPeriod = 10 * time.Millisecond
	// confirmTries allows for a signal, or our own stop, waking a thread that is stuck.
	confirmTries = 3
	// fewRuns is how often a thread may have run and yet be taken to have queued only once.
	fewRuns = 32
)

// AddFindings is for a report of processes that are running on this machine. Threads are read at
// different moments, so a finding counts only if they then sleep on, and a second reading agrees.
func AddFindings(ctx context.Context, r *report.Report, open func(pid int) (*live.Process, error)) {
	r.Findings = findingsOf(r.Processes)
	threads := map[int]*report.Thread{}
	processOf := map[int]int{}
	for i := 0; len(r.Findings) > 0 && i < len(r.Processes); i++ {
		for _, t := range r.Processes[i].Threads {
			threads[t.TID], processOf[t.TID] = t, r.Processes[i].PID
		}
	}
	doubted := slices.DeleteFunc(slices.Clone(r.Findings), isFirstQueue)
	for try := 0; try < confirmTries && len(doubted) > 0 && ctx.Err() == nil; try++ {
		quiet := sleptOn(doubted, threads)
		again := findingsOf(readAgain(ctx, quiet, processOf, open))
		for _, f := range quiet {
			f.Confirmed = slices.ContainsFunc(again, func(g *report.Finding) bool {
				return g.Kind == f.Kind && slices.Equal(g.TIDs, f.TIDs)
			})
		}
		doubted = slices.DeleteFunc(doubted, func(f *report.Finding) bool { return f.Confirmed })
	}
	r.Findings = slices.DeleteFunc(r.Findings, func(f *report.Finding) bool { return slices.Contains(doubted, f) })
}

// findingsOf also writes the owners that were inferred into the waits.
func findingsOf(processes []*report.Process) []*report.Finding {
	findings, owners := diagnose.Findings(processes)
	for wait, owner := range owners {
		wait.OwnerTID, wait.OwnerPID, wait.Inferred = owner.TID, owner.PID, true
	}
	return findings
}

// isFirstQueue spares a dump the wait, where threads have plainly not been taking turns.
func isFirstQueue(f *report.Finding) bool {
	const sampled = 8
	return f.Kind == report.Contention && !slices.ContainsFunc(f.TIDs[1:min(len(f.TIDs), sampled)], func(tid int) bool {
		sleep := procfs.Thread(tid).WatchSleep()
		return sleep.Count() < 0 || sleep.Count() > fewRuns
	})
}

// sleptOn waits, and returns the findings none of whose waiters ran meanwhile. Those that wait for the GIL wake to ask for it.
func sleptOn(findings []*report.Finding, threads map[int]*report.Thread) []*report.Finding {
	sleeps := map[int]procfs.RunCounter{}
	for _, f := range findings {
		for i, tid := range f.TIDs {
			t := threads[tid]
			holder := i == 0 && f.Kind == report.Contention
			if t == nil || t.GIL != report.Waiting && (!holder || t.GIL == report.Holding && t.Syscall != "") {
				sleeps[tid] = procfs.Thread(tid).WatchSleep()
			}
		}
	}
	time.Sleep(quietPeriod)
	return slices.DeleteFunc(slices.Clone(findings), func(f *report.Finding) bool {
		return slices.ContainsFunc(f.TIDs, func(tid int) bool {
			sleep, watched := sleeps[tid]
			return watched && sleep.Ran()
		})
	})
}

// readAgain reads only the threads that the findings name.
func readAgain(
	ctx context.Context, findings []*report.Finding, processOf map[int]int, open func(int) (*live.Process, error),
) (processes []*report.Process) {
	wanted := map[int]map[int]bool{}
	for _, f := range findings {
		for _, tid := range f.TIDs {
			if pid := processOf[tid]; wanted[pid] != nil {
				wanted[pid][tid] = true
			} else if pid != 0 {
				wanted[pid] = map[int]bool{tid: true}
			}
		}
	}
	for pid, tids := range wanted {
		if target, err := open(pid); err == nil {
			options := Options{AmongOthers: true, Threads: capture.Selection{IDs: tids}}
			if process, err := Live(ctx, target, options); err == nil {
				processes = append(processes, process)
			}
			target.Close()
		}
	}
	return processes
}
