// Package words has the phrases that findings, reports and messages share: counts and plurals, durations, ranges of
// ids, the nouns for what a thread waits for, and the escaping that makes a target's text safe to print.
//
// Every function is pure, and the package imports only report. Each file stands alone; count.go is the most used.
// Only [Escape] escapes: a name that comes from a target is returned as it is.
package words

import "strings"

// Join is [strings.Join], without the parts that are empty.
func Join(separator string, parts ...string) string {
	var joined strings.Builder
	for _, part := range parts {
		if part == "" {
			continue
		}
		if joined.Len() > 0 {
			joined.WriteString(separator)
		}
		joined.WriteString(part)
	}
	return joined.String()
}
