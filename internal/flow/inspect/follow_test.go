package inspect

import (
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed/replay"
)

func TestWhichChildrenAreFollowed(t *testing.T) {
	for name, follows := range map[string]bool{
		"hangs-full-pipe-wait":     true,
		"stalls-pool-job-fork-die": true,
		"stalls-peers":             false,
		"stalls-two-of-each":       false,
	} {
		r := replay.Load(t, name)
		p := r.Processes[0]
		var got []int
		for _, thread := range p.Threads {
			got = append(got, awaitedDescendants(p, thread)...)
		}
		for _, child := range r.Followed {
			if !slices.Contains(got, child.PID) {
				t.Errorf("%s: %v lacks %d", name, got, child.PID)
			}
		}
		if (len(got) > 0) != follows {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestChildrenOfATree(t *testing.T) {
	processes := replay.Load(t, "job-odd-rank").Processes
	var want, got []int
	for _, p := range processes {
		want = append(want, p.Children) // as the kernel listed them
		p.Children = -1
	}
	countChildrenAmong(processes)
	for _, p := range processes {
		got = append(got, p.Children)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}
