package diagnose

import (
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/diagnose/ranks"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

const maxStuck = 8

// Hang fills in where a tree of processes was stuck. The title and signature are from the first finding, or else from that.
func Hang(r *report.Report, rules Rules) {
	hang := r.Hang
	processes := r.Processes
	// A process that is running a test says more than the controller that waits for it.
	isTesting := func(p *report.Process) bool { return slices.ContainsFunc(p.Threads, runsTest) }
	testing := slices.ContainsFunc(processes, isTesting)
	var places, firstPlaces []string
	var where string
	hang.Stuck = nil
	// In a job, one rank stands for each place that ranks are in.
	heads := map[*report.Process]bool{}
	for _, group := range ranks.Of(processes).Groups() {
		heads[group[0].Process] = true
	}
	for _, p := range processes {
		frames := stuckFrames(p)
		if frames == nil || testing && !isTesting(p) {
			continue
		}
		culprit := culpritInPython(frames, rules)
		places = append(places, placeOf(culprit))
		firstPlaces = append(firstPlaces, placeOf(firstPythonFrame(frames)))
		if len(hang.Stuck) < maxStuck && (len(heads) == 0 || heads[p]) {
			where = culprit.Function
			hang.Stuck = append(hang.Stuck, report.Stuck{PID: p.PID, Test: p.Test, Worker: p.Worker,
				PythonFrame: projectLine(frames, rules)})
		}
	}
	switch {
	case len(hang.Stuck) > 0:
		hang.Title = titleOf("stuck", where)
	case len(processes) > 0:
		places = []string{path.Base(processes[len(processes)-1].Executable)}
		hang.Title = titleOf("stuck", places[0])
		firstPlaces = places
	default:
		hang.Title = "stuck in a process that could not be read"
	}
	if hang.Reason == report.Requested {
		hang.Title = strings.Replace(hang.Title, "stuck", "on request,", 1)
		return
	}
	// A report from before modules were saved keeps the signature that it was given.
	if len(r.Findings) > 0 && len(processes) > 0 && len(processes[0].Modules) > 0 {
		if title, causes := causeOf(r.Findings[0]); causes != nil {
			hang.Title = title
			places = causes
		}
	}
	hang.Signature = hangSignature(places)
	hang.PreviousSignature = unlessSame(hangSignature(firstPlaces), hang.Signature)
}

// causeOf goes by the steps that are the same each time. Who happens to be queued behind them is chance.
func causeOf(f *report.Finding) (title string, places []string) {
	steps := slices.DeleteFunc(slices.Clone(f.Steps), func(s report.Step) bool { return s.PythonFrame == nil })
	if len(steps) == 0 {
		return "", nil
	}
	switch f.Kind {
	case report.OddOneOut:
		// Which rank is the odd one may be chance too.
		culprit := steps[0].PythonFrame
		what := ranks.Name(f.Ranks) + " stuck"
		if f.Inferred {
			what = ranks.Name(f.Ranks) + " missing, and the others stuck"
		}
		return titleOf(what, culprit.Function), []string{string(f.Kind) + "\n" + placeOf(culprit)}
	case report.Contention:
		steps = steps[len(steps)-1:]
	case report.SpinningThread, report.PoolExhausted:
		steps = steps[:1]
	}
	for _, step := range steps {
		places = append(places, string(f.Kind)+"\n"+placeOf(step.PythonFrame))
	}
	what := strings.ToLower(known.FindingName(f.Kind))
	if f.Inferred {
		what = "probably " + what
	}
	return titleOf(what, steps[0].PythonFrame.Function), places
}

func placeOf(f *report.Frame) string { return path.Base(f.File) + "\n" + f.Function }

func hangSignature(places []string) string {
	return digest(append([]string{"hang"}, slices.Compact(slices.Sorted(slices.Values(places)))...))
}

func runsTest(thread *report.Thread) bool {
	return slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return known.RunsTest(f.Function) })
}

// stuckFrames prefers the thread that runs a test, which under xdist need not be the main one.
func stuckFrames(p *report.Process) (frames []report.Frame) {
	for _, thread := range p.Threads {
		if (frames == nil || runsTest(thread)) &&
			slices.ContainsFunc(thread.Frames, func(f report.Frame) bool { return runsPython(f.Site) }) {
			frames = thread.Frames
		}
	}
	return frames
}
