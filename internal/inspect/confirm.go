package inspect

import (
	"slices"
	"time"

	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/ipc"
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

// Explain adds the findings of a report of running processes. Threads are read at
// different moments, so a finding counts only if they then sleep on, and a second reading agrees.
func Explain(r *report.Report, open func(pid int) (*live.Process, error)) {
	r.Findings = diagnose.Findings(r.Processes)
	threads := map[int]*report.Thread{}
	processOf := map[int]int{}
	for i := 0; len(r.Findings) > 0 && i < len(r.Processes); i++ {
		for _, t := range r.Processes[i].Threads {
			threads[t.TID], processOf[t.TID] = t, r.Processes[i].PID
		}
	}
	doubted := slices.DeleteFunc(slices.Clone(r.Findings), isFirstQueue)
	for try := 0; try < confirmTries && len(doubted) > 0; try++ {
		quiet := sleptOn(doubted, threads)
		again := diagnose.Findings(readAgain(quiet, processOf, open))
		for _, f := range quiet {
			f.Confirmed = slices.ContainsFunc(again, func(g *report.Finding) bool { return g.Kind == f.Kind && slices.Equal(g.TIDs, f.TIDs) })
		}
		doubted = slices.DeleteFunc(doubted, func(f *report.Finding) bool { return f.Confirmed })
	}
	r.Findings = slices.DeleteFunc(r.Findings, func(f *report.Finding) bool { return slices.Contains(doubted, f) })
}

// isFirstQueue spares a dump the wait, where threads have plainly not been taking turns.
func isFirstQueue(f *report.Finding) bool {
	const sampled = 8
	return f.Kind == report.Contention && !slices.ContainsFunc(f.TIDs[1:min(len(f.TIDs), sampled)], func(tid int) bool {
		runs := ipc.Runs(tid)
		return runs < 0 || runs > fewRuns
	})
}

// sleptOn waits, and returns the findings none of whose waiters ran meanwhile. Those that wait for the GIL wake to ask for it.
func sleptOn(findings []*report.Finding, threads map[int]*report.Thread) []*report.Finding {
	runs := map[int]int{}
	for _, f := range findings {
		for i, tid := range f.TIDs {
			t := threads[tid]
			if holder := i == 0 && f.Kind == report.Contention; t == nil || t.GIL != report.Waiting && (!holder || t.GIL == report.Holding && t.Syscall != "") {
				runs[tid] = ipc.Runs(tid)
			}
		}
	}
	time.Sleep(quietPeriod)
	return slices.DeleteFunc(slices.Clone(findings), func(f *report.Finding) bool {
		return slices.ContainsFunc(f.TIDs, func(tid int) bool {
			before, watched := runs[tid]
			return watched && (before < 0 || ipc.Runs(tid) != before)
		})
	})
}

// readAgain reads only the threads that the findings name.
func readAgain(findings []*report.Finding, processOf map[int]int, open func(int) (*live.Process, error)) (processes []*report.Process) {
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
			if process, err := Process(target, Options{AmongOthers: true, onlyThreads: tids}); err == nil {
				processes = append(processes, process)
			}
			target.Close()
		}
	}
	return processes
}
