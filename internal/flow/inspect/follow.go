package inspect

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/report"
)

const maxFollowed = 64

// follow adds the descendants that the processes wait for, and those that these wait for in turn.
func follow(ctx context.Context, r *report.Report, open Opener, options Options) {
	seen := map[int]bool{0: true, os.Getpid(): true}
	for _, p := range r.Processes {
		seen[p.PID] = true
	}
	for pending := slices.Clone(r.Processes); len(pending) > 0; pending = pending[1:] {
		pids := launchedRanks(pending[0])
		for _, t := range pending[0].Threads {
			pids = append(pids, awaitedDescendants(pending[0], t)...)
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
	values := map[string]map[string]bool{}
	for _, child := range children[:min(len(children), maxFollowed)] {
		for _, variable := range procfs.Process(child).Environment() {
			name, value, _ := strings.Cut(variable, "=")
			if !slices.ContainsFunc(known.Launchers(), func(l known.Launcher) bool { return l.Rank == name }) {
				continue
			}
			if values[name] == nil {
				values[name] = map[string]bool{}
			}
			values[name][value] = true
			if len(values[name]) > 1 {
				family, _ := procfs.Family(children, maxFollowed)
				return append(children, family...)
			}
		}
	}
	return nil
}

// awaitedDescendants passes over a wait that has only just begun, and over a library's own threads, which always wait.
func awaitedDescendants(p *report.Process, t *report.Thread) (pids []int) {
	const brief = 0.2
	wait := t.Wait
	isOwn := func(f report.Frame) bool { return f.Kind == report.Python && !known.InLibrary(f.Site) }
	if wait == nil || !wait.Timed && t.AsleepSeconds > 0 && t.AsleepSeconds < brief ||
		t.TID != p.PID && !slices.ContainsFunc(t.Frames, isOwn) {
		return nil
	}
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
	return pids
}
