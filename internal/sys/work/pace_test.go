package work

import (
	"testing"
	"time"
)

func TestPace(t *testing.T) {
	for _, each := range []struct {
		pace Pace
		runs int
	}{{Pace{}, 3}, {Pace{Least: time.Hour}, 1}, {Pace{Ratio: 1e7}, 1}} {
		runs := 0
		for range 3 {
			each.pace.Do(func() {
				runs++
				time.Sleep(time.Millisecond)
			})
		}
		if runs != each.runs {
			t.Errorf("%+v ran %d times", each, runs)
		}
	}
}
