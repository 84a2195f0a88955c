package inspect

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pystackx/pystackx/internal/ipc"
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
}

// Running reports on processes. One that cannot be read costs a warning, so the report may have none.
func Running(scope Scope, options Options) *report.Report {
	r, pids := report.New(), scope.PIDs
	if r.Tree = scope.Tree; r.Tree {
		var complete bool
		if pids, complete = ipc.Family(pids, maxTree); !complete {
			r.Warnings = append(r.Warnings, fmt.Sprintf("only the first %d processes of the tree are shown", maxTree))
		}
	}
	options.LeaveMapped, options.AmongOthers, options.inTree = len(pids) == 1, len(pids) > 1, scope.Tree
	for _, pid := range pids {
		process, err := Live(pid, options, scope.Together)
		switch {
		case err == nil:
			r.Processes = append(r.Processes, process)
		case scope.Tree && errors.Is(err, errNoSuchThread):
		case !slices.Contains(scope.PIDs, pid) && len(ipc.Threads(pid)) == 0:
			r.Warnings = append(r.Warnings, fmt.Sprintf("process %d ended before it could be read", pid))
		default:
			r.Warnings = append(r.Warnings, err.Error())
		}
	}
	if len(r.Processes) == 0 && len(r.Warnings) == 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("no process of the tree has a thread %q", options.Thread))
	}
	Explain(r, live.Open)
	return r
}
