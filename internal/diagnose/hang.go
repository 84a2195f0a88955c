package diagnose

import (
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

const maxStuck = 8

// Hang fills in where a tree of processes was stuck, and a title and signature from that.
func Hang(hang *report.Hang, processes []*report.Process) {
	// A process that is running a test says more than the controller that waits for it.
	isTesting := func(p *report.Process) bool { return slices.ContainsFunc(p.Threads, runsTest) }
	testing := slices.ContainsFunc(processes, isTesting)
	var places []string
	for _, p := range processes {
		frame := stuckAt(p)
		if frame == nil || testing && !isTesting(p) {
			continue
		}
		places = append(places, path.Base(frame.File)+"\n"+frame.Function)
		if len(hang.Stuck) < maxStuck {
			hang.Stuck = append(hang.Stuck, report.Stuck{PID: p.PID, Test: p.Test, Worker: p.Worker, PythonFrame: frame})
		}
	}
	switch {
	case len(hang.Stuck) > 0:
		hang.Title = "stuck in " + hang.Stuck[len(hang.Stuck)-1].PythonFrame.Function
	case len(processes) > 0:
		places = []string{path.Base(processes[len(processes)-1].Executable)}
		hang.Title = "stuck in " + places[0]
	default:
		hang.Title = "stuck in a process that could not be read"
	}
	if hang.Reason == report.Requested {
		hang.Title = strings.Replace(hang.Title, "stuck", "on request,", 1)
		return
	}
	slices.Sort(places)
	hang.Signature = digest(append([]string{"hang"}, slices.Compact(places)...))
}

func runsTest(thread *report.Thread) bool {
	return slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return known.RunsTest(f.Function) })
}

// stuckAt prefers the thread that runs a test, which under xdist need not be the main one.
func stuckAt(p *report.Process) (frame *report.Frame) {
	for _, thread := range p.Threads {
		if frame == nil || runsTest(thread) {
			frame = blamePython(thread.Frames)
		}
	}
	return frame
}
