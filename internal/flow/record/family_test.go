package record

import (
	"testing"
	"time"
)

func TestProcessThatFailedBrieflyIsSoonTriedAgain(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		failures          int
		failedFor, waited time.Duration
		due               bool
	}{
		{0, 0, 0, true},
		{7, time.Minute, 0, true},
		{8, 16 * ms, 2 * ms, true},
		{30, 400 * ms, 2 * ms, false},
		{30, 400 * ms, 50 * ms, true},
		{100, time.Hour, 999 * ms, false},
		{100, time.Hour, time.Second, true},
	} {
		var start time.Time
		m := member{failures: c.failures, firstFailed: start, tried: start.Add(c.failedFor)}
		if due := m.isDue(m.tried.Add(c.waited)); due != c.due {
			t.Errorf("%+v: %v", c, due)
		}
	}
}
