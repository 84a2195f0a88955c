package inspect

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/internal/read/waits"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

const maxTree = 4096

// Scope is which running processes a report covers.
type Scope struct {
	PIDs []int
	// Tree adds their descendants.
	Tree bool
	// Together holds all the threads of each process still at once.
	Together bool
	// Watch, if set, is for how long they are watched first.
	Watch time.Duration
}

// Running reports on processes. One that cannot be read costs a warning. If none can, the error joins the causes.
func Running(ctx context.Context, scope Scope, options Options) (*report.Report, error) {
	options = options.withMasker()
	r := report.New()
	pids := scope.PIDs
	var problems []error
	if scope.Tree {
		var complete bool
		pids, complete = procfs.Family(pids, maxTree)
		if !complete {
			problems = append(problems, fmt.Errorf("only the first %d processes of the tree are shown", maxTree))
		}
	}
	r.Tree = scope.Tree
	options.AmongOthers = len(pids) > 1
	options.Host = &waits.Host{}
	watched := watch(ctx, pids, scope.Watch, options)
	read, errs := readEach(ctx, pids, options, scope.Together)
	for i, pid := range pids {
		switch process, err := read[i], errs[i]; {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err == nil:
			// In a tree, a process with no Python is no surprise.
			if lacksPython(process) && options.Detail != symbolize.AddressesOnly && !scope.Tree {
				process.Warnings = append(process.Warnings, noPythonNote(pid))
			}
			r.Processes = append(r.Processes, process)
		case scope.Tree && errors.Is(err, capture.ErrNoThread):
		case !slices.Contains(scope.PIDs, pid) && len(procfs.Threads(pid)) == 0:
			problems = append(problems, fmt.Errorf("process %d ended before it could be read", pid))
		default:
			problems = append(problems, err)
		}
	}
	switch {
	case len(r.Processes) > 0:
	case len(problems) > 0:
		return nil, errors.Join(problems...)
	case options.Threads.Name != "":
		return nil, relabel(capture.ErrNoThread, fmt.Sprintf("no process of the tree has a thread %q", options.Threads.Name))
	default:
		return nil, fmt.Errorf("%w: a tree leaves out the process that reads it, and no other was named", live.ErrNoProcess)
	}
	for _, problem := range problems {
		r.Warnings = append(r.Warnings, problem.Error())
	}
	watched.addTo(r)
	if options.explains() {
		AddFindings(ctx, r, live.Open, options)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	options.Masker.Mask(r)
	return r, nil
}

// readEach reads processes side by side, on the processors that are idle.
func readEach(ctx context.Context, pids []int, options Options, together bool) ([]*report.Process, []error) {
	const processesPerWorker = 4
	read := make([]*report.Process, len(pids))
	errs := make([]error, len(pids))
	workers := 1
	if len(pids) > 1 {
		options.Memo = &work.Memo{}
		defer options.Memo.Close()
		workers = min(work.IdleProcessors(), len(pids)/processesPerWorker)
		options.serially = workers > 1
	}
	work.InParallel(len(pids), workers, func(indexes iter.Seq[int]) {
		for i := range indexes {
			errs[i] = ctx.Err()
			if errs[i] == nil {
				read[i], errs[i] = openAndInspect(ctx, pids[i], options, together)
			}
		}
	})
	return read, errs
}
