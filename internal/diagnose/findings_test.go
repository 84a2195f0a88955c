package diagnose

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pystackx/pystackx/report"
)

// A thread is in a deadlock exactly if following untimed waits leads back to it.
func TestDeadlocksAreTheUntimedCycles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		process := &report.Process{PID: 1}
		count := rapid.IntRange(1, 12).Draw(t, "threads")
		next := map[int]int{}
		for tid := 1; tid <= count; tid++ {
			wait := &report.Wait{Kind: report.OnMutex, OwnerTID: rapid.IntRange(0, count+1).Draw(t, "owner"), Timed: rapid.IntRange(0, 5).Draw(t, "timed") == 0}
			process.Threads = append(process.Threads, &report.Thread{TID: tid, Wait: wait})
			if !wait.Timed {
				next[tid] = wait.OwnerTID
			}
		}
		var want, got []int
		stuck := 0
		for tid := 1; tid <= count; tid++ {
			at := tid
			returns := false
			for range count + 1 {
				at = next[at]
				returns = returns || at == tid
			}
			if returns {
				want = append(want, tid)
			}
			if next[at] != 0 {
				stuck++
			}
		}
		findings, _ := Findings(report.New(process))
		for _, f := range findings {
			for i := 0; f.Kind == report.Deadlock && i < len(f.TIDs); i++ {
				got = append(got, f.TIDs[i])
				if next[f.TIDs[i]] != f.TIDs[(i+1)%len(f.TIDs)] {
					t.Errorf("%v is not in the order of its waits", f.TIDs)
				}
			}
			stuck -= f.Queued
		}
		slices.Sort(got)
		if !slices.Equal(got, want) || stuck != len(want) {
			t.Errorf("deadlocked: %v, want %v; %d queued threads are not counted", got, want, stuck-len(want))
		}
	})
}
