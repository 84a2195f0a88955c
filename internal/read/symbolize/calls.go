package symbolize

import (
	"strings"
	"unicode"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/report"
)

// markCall says which of a line's calls is running, if the line has several.
func markCall(site *report.Site, line string, frame *cpython.Frame) {
	if countCalls(line) < 2 {
		return
	}
	start, end := frame.Columns()
	indent := len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
	start -= indent
	end -= indent
	isInLine := start >= 0 && start < end && end <= len(site.Source)
	isWholeLine := end-start == len(site.Source)
	if isInLine && !isWholeLine && site.Source[end-1] == ')' {
		site.CallStart = start
		site.CallEnd = end
	}
}

func countCalls(line string) (calls int) {
	previous := ' '
	for _, r := range line {
		followsValue := unicode.IsLetter(previous) || unicode.IsDigit(previous) || strings.ContainsRune("_)]", previous)
		if r == '(' && followsValue {
			calls++
		}
		previous = r
	}
	if strings.HasPrefix(strings.TrimPrefix(strings.TrimSpace(line), "async "), "def ") {
		calls--
	}
	return calls
}
