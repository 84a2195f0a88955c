package symbolize

import (
	"strings"
	"unicode"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/report"
)

// markCall says which of a line's calls is running, if it has several.
func markCall(site *report.Site, line string, frame *cpython.Frame) {
	if countCalls(line) < 2 {
		return
	}
	start, end := frame.Columns()
	indent := len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
	start = start - indent
	end = end - indent
	if start >= 0 && start < end && end <= len(site.Source) && end-start < len(site.Source) && site.Source[end-1] == ')' {
		site.CallStart = start
		site.CallEnd = end
	}
}

func countCalls(line string) (calls int) {
	previous := ' '
	for _, r := range line {
		if r == '(' && (unicode.IsLetter(previous) || unicode.IsDigit(previous) || strings.ContainsRune("_)]", previous)) {
			calls++
		}
		previous = r
	}
	if strings.HasPrefix(strings.TrimPrefix(strings.TrimSpace(line), "async "), "def ") {
		calls--
	}
	return calls
}
