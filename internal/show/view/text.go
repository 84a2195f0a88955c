// Package view decides what is shown of a report: which frames get a row, what is folded or grouped, and in which
// words. It writes nothing, so that the text, a page, a profile and a live view all show the same.
//
// Every text that it returns has been through [Escape].
package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Clip ends text in an ellipsis if it is wider than room.
func Clip(text string, room int) string { return ansi.Truncate(text, max(room, 2), "…") }

// Join leaves out the parts that are empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// Commas writes such as 12,345.
func Commas(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Counted writes such as "1 thread" or "2 processes".
func Counted(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "s"), strings.HasSuffix(noun, "ch"):
		noun += "e"
	}
	return Commas(n) + " " + noun + "s"
}

// Ranges lists the first few runs of ids.
func Ranges(ids []int) string {
	const maxRuns = 4
	var runs []string
	for i := 0; i < len(ids); i++ {
		if len(runs) == maxRuns {
			return strings.Join(runs, ", ") + ", …"
		}
		start := i
		for i+1 < len(ids) && ids[i+1] == ids[i]+1 {
			i++
		}
		if i == start {
			runs = append(runs, strconv.Itoa(ids[i]))
		} else {
			runs = append(runs, fmt.Sprintf("%d–%d", ids[start], ids[i]))
		}
	}
	return strings.Join(runs, ", ")
}

func quoted(name string) string { return `"` + Escape(name) + `"` }
