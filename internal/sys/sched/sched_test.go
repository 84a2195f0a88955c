package sched

import (
	"testing"
	"time"
)

func TestSleepByAnyClock(t *testing.T) {
	const second = time.Second
	const lastRan = 5000 * second
	now := time.Now()
	for name, test := range map[string]struct {
		// byClock has the sleep that each processor's clock gives. The process is 100 s old.
		byClock []time.Duration
		want    time.Duration
		agreed  bool
	}{
		"no clock is known":             {nil, 0, false},
		"the clocks are level":          {[]time.Duration{5 * second, 5 * second}, 5 * second, true},
		"they differ by a hundredth":    {[]time.Duration{91 * second, 90 * second}, 90 * second, true},
		"they have drifted apart":       {[]time.Duration{2 * second, 5 * second}, 2 * second, false},
		"one gives a time to come":      {[]time.Duration{-60 * second, 5 * second}, 5 * second, true},
		"one is older than the process": {[]time.Duration{5 * second, 200 * second}, 5 * second, true},
		"the thread has just run":       {[]time.Duration{-time.Millisecond}, shortestSleep, true},
	} {
		var epochs []time.Time
		for _, asleep := range test.byClock {
			epochs = append(epochs, now.Add(-lastRan-asleep))
		}
		got, agreed := byAnyClock(epochs, lastRan, now, now.Add(-100*second))
		if got != test.want || agreed != test.agreed {
			t.Errorf("%s: got %v, %v", name, got, agreed)
		}
	}
}

func TestALostStampFitsNoClock(t *testing.T) {
	now := time.Now()
	if _, agreed := byAnyClock([]time.Time{now.Add(-time.Minute)}, 0, now, time.Time{}); agreed {
		t.Error("a stamp of 0 was taken for a time")
	}
}
