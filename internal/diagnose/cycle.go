package diagnose

import (
	"cmp"

	"github.com/pystackx/pystackx/report"
)

// findCycle names what repeats at the inner end of a stack, in the program's own terms if it can.
func findCycle(frames []report.Frame, label func(*report.Frame) string) (cycle []string, repeats int) {
	for _, role := range []report.Role{"", report.Interpreter, report.System} {
		var names []string
		for _, f := range frames {
			if f.Role == role && !f.Eval {
				names = append(names, label(&f))
			}
		}
		cycle, repeats = repeating(names)
		if cycle != nil {
			break
		}
	}
	return cycle, repeats
}

// repeating returns the functions that keep coming back near the end of names.
// Where the last call happened to stop plays no part in the result.
func repeating(names []string) (cycle []string, repeats int) {
	const examined, fewest, longest = 2000, 8, 32
	counts := map[string]int{}
	for _, name := range names[max(len(names)-examined, 0):] {
		counts[name]++
	}
	totals := map[string]int{}
	for _, name := range names {
		if counts[name] < fewest {
			continue
		}
		totals[name]++
		if totals[name] == 1 {
			cycle = append(cycle, name)
		}
	}
	for _, name := range cycle {
		repeats = min(cmp.Or(repeats, totals[name]), totals[name])
	}
	return cycle[:min(len(cycle), longest)], repeats
}
