package verdict

import (
	"maps"
	"slices"

	"github.com/pystackx/pystackx/report"
)

// findCycle names what repeats at the inner end of a stack, in the program's own terms if it can.
func findCycle(frames []report.Frame) (cycle []string, repeats int) {
	for _, role := range []report.Role{"", report.Interpreter, report.System} {
		var names []string
		for i := range frames {
			if frame := &frames[i]; frame.Role == role && !frame.Eval {
				names = append(names, label(frame))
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
	nearEnd := map[string]int{}
	for _, name := range names[max(len(names)-examined, 0):] {
		nearEnd[name]++
	}
	totals := map[string]int{}
	for _, name := range names {
		if nearEnd[name] < fewest {
			continue
		}
		totals[name]++
		if totals[name] == 1 {
			cycle = append(cycle, name)
		}
	}
	if cycle == nil {
		return nil, 0
	}
	repeats = slices.Min(slices.Collect(maps.Values(totals)))
	return cycle[:min(len(cycle), longest)], repeats
}
