package ranks

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// A Call is a function of the program's own, and the line that it is on. The last may be a library's, with no line.
type Call struct {
	Function, File string
	Line           int
}

// CallsOf leaves out the libraries' frames, in which ranks that do the same may differ, but for the function that was called.
func CallsOf(t *report.Thread) (calls []Call) {
	isOwn := func(f report.Frame) bool {
		return f.Kind == report.Python && !known.InLibrary(f.Site) && !known.IsLauncher(f.Site)
	}
	if !slices.ContainsFunc(t.Frames, isOwn) { // the program is installed
		isOwn = func(f report.Frame) bool {
			return f.Kind == report.Python && !known.InStandardLibrary(f.Site) && !known.IsCollective(f.Site) && !strings.Contains(f.File, "/torch/")
		}
	}
	callee := ""
	for _, f := range t.Frames {
		switch {
		case isOwn(f):
			calls = append(calls, Call{f.Function, path.Base(f.File), f.Line})
			callee = ""
		case callee != "" || f.Function == "wrapper" || f.Unverified:
		case f.Kind == report.Python, f.Generated != nil:
			callee = f.Function
		}
	}
	if callee != "" {
		calls = append(calls, Call{Function: callee})
	}
	return calls
}

// Describe is such as "all_reduce at train.py:88".
func Describe(calls []Call) string {
	if len(calls) == 0 {
		return "C code"
	}
	function := calls[len(calls)-1].Function
	for _, call := range slices.Backward(calls) {
		if call.File != "" {
			return fmt.Sprintf("%s at %s:%d", function, call.File, call.Line)
		}
	}
	return function
}

// A Branch is ranks that have made the same calls, up to Depth. Forks are the ways that they go from there, the fewest first.
type Branch struct {
	Ranks []*Rank
	Depth int
	Forks []*Branch
}

// Tree returns nil if there are no ranks.
func (j Job) Tree() *Branch {
	if len(j.Ranks) == 0 {
		return nil
	}
	return branchOf(j.Ranks, 0)
}

func branchOf(ranks []*Rank, depth int) *Branch {
	for ; ; depth++ {
		var parts [][]*Rank
		index := map[Call]int{}
		for _, r := range ranks {
			var next Call // the zero one is for a rank that has no more
			if depth < len(r.Calls) {
				next = r.Calls[depth]
			}
			if _, seen := index[next]; !seen {
				index[next] = len(parts)
				parts = append(parts, nil)
			}
			parts[index[next]] = append(parts[index[next]], r)
		}
		if len(parts) == 1 && depth < len(ranks[0].Calls) {
			continue
		}
		b := &Branch{Ranks: ranks, Depth: min(depth, len(ranks[0].Calls))}
		slices.SortStableFunc(parts, func(a, b []*Rank) int { return len(a) - len(b) })
		for i := 0; len(parts) > 1 && i < len(parts); i++ {
			b.Forks = append(b.Forks, branchOf(parts[i], depth+1))
		}
		return b
	}
}

// Groups returns the ranks that are in each place, the fewest first.
func (j Job) Groups() (groups [][]*Rank) {
	for pending := []*Branch{j.Tree()}; len(pending) > 0 && pending[0] != nil; pending = pending[1:] {
		pending = append(pending, pending[0].Forks...)
		if len(pending[0].Forks) == 0 {
			groups = append(groups, pending[0].Ranks)
		}
	}
	slices.SortStableFunc(groups, func(a, b []*Rank) int { return len(a) - len(b) })
	return groups
}
