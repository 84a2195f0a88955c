package view

import (
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/internal/diagnose/ranks"
	"github.com/pystackx/pystackx/report"
)

// A RankLine is one branch of a job's tree of calls.
type RankLine struct {
	Depth             int
	Who, Where, Doing string
}

// RankLines shows where the ranks' ways part, the fewest first. It gives none if the processes are no job.
func RankLines(processes []*report.Process) (lines []RankLine) {
	job := ranks.Of(processes)
	var add func(b *ranks.Branch, from, depth int)
	add = func(b *ranks.Branch, from, depth int) {
		line := RankLine{Depth: depth, Who: Escape(job.Who(b.Ranks)), Where: describeCalls(b.Ranks[0].Calls[min(from, b.Depth):b.Depth])}
		if len(b.Forks) == 0 {
			line.Doing = doingOf(b.Ranks)
		}
		lines = append(lines, line)
		if depth == 0 && job.Missing() != "" {
			lines = append(lines, RankLine{Depth: 1, Who: job.Missing(), Doing: "missing from this report, of " + Commas(job.Size)})
		}
		for _, fork := range b.Forks {
			add(fork, b.Depth, depth+1)
		}
	}
	if tree := job.Tree(); tree != nil {
		add(tree, 0, 0)
	}
	return lines
}

// describeCalls keeps the first, at which the ways part, and the last two.
func describeCalls(calls []ranks.Call) string {
	const inner = 2
	var parts []string
	for i, call := range calls {
		switch {
		case i > 0 && i < len(calls)-inner:
			if i == 1 {
				parts = append(parts, "…")
			}
		case call.File == "":
			parts = append(parts, call.Function)
		default:
			parts = append(parts, call.Function+" "+call.File+":"+strconv.Itoa(call.Line))
		}
	}
	return Escape(strings.Join(parts, " → "))
}

func doingOf(members []*ranks.Rank) string {
	var g Group
	for _, r := range members {
		if r.Main.State != members[0].Main.State || r.Main.Syscall != members[0].Main.Syscall {
			return ""
		}
		g = append(g, r.Main)
	}
	return Join("  ", activity(g[0], g.commonWait()), g.age())
}
