package words

import (
	"fmt"
	"math"
	"strconv"
)

// Duration writes a time such as "40ms", "1.5s", "4m12s" or "3d2h". It rounds down, but never to nothing.
func Duration(seconds float64) string {
	const (
		minute = 60
		hour   = 60 * minute
		day    = 24 * hour
		// A saved report may hold any number, and a larger one could overflow.
		longest = 1e12
	)
	whole := int64(min(seconds, longest))
	switch {
	case seconds < 1:
		milliseconds := int(max(seconds*1000, 1))
		return strconv.Itoa(milliseconds) + "ms"
	case seconds < 10:
		tenths := math.Floor(seconds * 10)
		return strconv.FormatFloat(tenths/10, 'f', -1, 64) + "s"
	case whole < minute:
		return fmt.Sprintf("%ds", whole)
	case whole < hour:
		return fmt.Sprintf("%dm%02ds", whole/minute, whole%minute)
	case whole < day:
		return fmt.Sprintf("%dh%02dm", whole/hour, whole%hour/minute)
	}
	return fmt.Sprintf("%dd%dh", whole/day, whole%day/hour)
}
