package inspect

import (
	"context"
	"os"
	"regexp"
	"strings"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/report"
)

// Matcher returns a test of whether a process's command line matches a pattern. An empty pattern matches every process.
// The test leaves out a launcher whose command has the pattern only because the launcher is running this search.
func Matcher(pattern string) (func(pid int) bool, error) {
	if pattern == "" {
		return func(int) bool { return true }, nil
	}
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	isAncestor := ancestors()
	return func(pid int) bool {
		line := strings.Join(procfs.Process(pid).CommandLine(), " ")
		runsThisSearch := isAncestor[pid] && strings.Contains(line, "--match")
		return !runsThisSearch && expression.MatchString(line)
	}, nil
}

func ancestors() map[int]bool {
	found := map[int]bool{}
	for pid := os.Getppid(); pid > 0 && !found[pid]; pid = procfs.StatusOf(pid).Parent {
		found[pid] = true
	}
	return found
}

// Found has dump read the Python processes that wanted accepts. If there is none, the report has no processes.
func Found(ctx context.Context, wanted func(pid int) bool, dump func(pids []int) (*report.Report, error)) (*report.Report, error) {
	listing := List(ctx, wanted, nil)
	var pids []int
	for _, p := range listing.Processes {
		pids = append(pids, p.PID)
	}
	r := report.New()
	if len(pids) > 0 {
		var err error
		r, err = dump(pids)
		if err != nil {
			return nil, err
		}
	}
	r.Merged = true
	r.Warnings = append(r.Warnings, listing.Warnings...)
	return r, nil
}
