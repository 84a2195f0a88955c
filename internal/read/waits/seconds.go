package waits

import "time"

// Seconds rounds a duration to a millisecond, as a report has it.
func Seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}

func rounded(seconds float64) float64 { return Seconds(time.Duration(seconds * float64(time.Second))) }
