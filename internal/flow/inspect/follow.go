package inspect

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/report"
)

const maxFollowed = 64

// follow adds the descendants that the processes wait for, and the descendants that these wait for in turn.
func follow(ctx context.Context, r *report.Report, open Opener, options Options) {
	seen := map[int]bool{0: true, os.Getpid(): true}
	for _, p := range r.Processes {
		seen[p.PID] = true
	}
	for pending := slices.Clone(r.Processes); len(pending) > 0; pending = pending[1:] {
		waiter := pending[0]
		pids := launchedRanks(waiter)
		for _, t := range waiter.Threads {
			pids = append(pids, awaitedDescendants(waiter, t)...)
		}
		for _, pid := range pids {
			if seen[pid] || len(r.Followed) == maxFollowed {
				continue
			}
			seen[pid] = true
			if process, err := openLive(ctx, open, pid, options); err == nil {
				r.Followed = append(r.Followed, process)
				pending = append(pending, process)
			}
		}
	}
}

// launchedRanks returns the children of a launcher, which waits for them all, and then their children.
func launchedRanks(p *report.Process) []int {
	if p.Children < 2 {
		return nil
	}
	children := procfs.Children(p.PID)
	if !differInRank(children[:min(len(children), maxFollowed)]) {
		return nil
	}
	family, _ := procfs.Family(children, maxFollowed)
	return append(children, family...)
}

// differInRank reports whether any two of some processes have been given different ranks by one launcher.
func differInRank(pids []int) bool {
	launchers := known.Launchers()
	firstValues := map[string]string{}
	for _, pid := range pids {
		for _, variable := range procfs.Process(pid).Environment() {
			name, value, _ := strings.Cut(variable, "=")
			if !slices.ContainsFunc(launchers, func(l known.Launcher) bool { return l.Rank == name }) {
				continue
			}
			if first, seen := firstValues[name]; seen && first != value {
				return true
			}
			firstValues[name] = value
		}
	}
	return false
}

// awaitedDescendants passes over a wait that has only just begun, and over a library's own threads, which always wait.
func awaitedDescendants(p *report.Process, t *report.Thread) []int {
	const brief = 0.2 // seconds
	wait := t.Wait
	if wait == nil {
		return nil
	}
	var pids []int
	if wait.Kind == report.OnChild {
		pids = append(pids, wait.OwnerPID)
	}
	if wait.BlockedWriter != nil {
		pids = append(pids, wait.BlockedWriter.PID)
	}
	for _, other := range wait.Others {
		if other.Descendant {
			pids = append(pids, other.PID)
		}
	}
	hasJustBegun := !wait.Timed && t.AsleepSeconds > 0 && t.AsleepSeconds < brief
	if len(pids) == 0 || hasJustBegun {
		return nil
	}
	if isLibrarys := t.TID != p.PID && !owner.Among(t.Frames, known.IsOwn); isLibrarys {
		return nil
	}
	return pids
}
