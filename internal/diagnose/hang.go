package diagnose

import (
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/report"
)

const maxStuck = 8

// Hang fills in where a tree of processes was stuck, and a title and signature from that.
func Hang(hang *report.Hang, processes []*report.Process) {
	// A process that is running a test says more than the controller that waits for it.
	testing := slices.ContainsFunc(processes, func(p *report.Process) bool { return p.Test != "" })
	var places []string
	for _, p := range processes {
		frame := stuckAt(p)
		if frame == nil || testing && p.Test == "" {
			continue
		}
		if places = append(places, path.Base(frame.File)+"\n"+frame.Function); len(hang.Stuck) < maxStuck {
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

// stuckAt prefers the thread that runs a test, which under xdist need not be the main one.
func stuckAt(p *report.Process) (frame *report.Frame) {
	for _, thread := range p.Threads {
		runsTest := slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return f.Function == "pytest_runtest_protocol" })
		if frame == nil || runsTest {
			frame = blamePython(thread.Frames)
		}
	}
	return frame
}
