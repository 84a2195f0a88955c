package party

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestNames(t *testing.T) {
	process := &report.Process{
		PID:     7,
		Threads: []*report.Thread{{TID: 7}, {TID: 8, Name: "worker"}},
		Tasks:   []*report.Task{{ID: 0x10, Name: "fetch"}, {ID: 0x20}, {ID: 0x30, Kind: report.Greenlet, Name: "Greenlet"}},
	}
	got := fmt.Sprint(slices.Concat(Threads(process), Tasks(process)))
	if want := `[thread 7 thread 8 "worker" task "fetch" task 0x20 greenlet 0x30]`; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestForkedWorkersShareNoKey(t *testing.T) {
	worker := func() *report.Process {
		return &report.Process{Threads: []*report.Thread{{TID: 1}}, Tasks: []*report.Task{{ID: 1, TID: 1}}}
	}
	workers := []*report.Process{worker(), worker()}
	keys := map[Key]bool{}
	for _, party := range slices.Concat(Threads(workers...), Tasks(workers...)) {
		keys[party.Key()] = true
	}
	if len(keys) != 4 {
		t.Errorf("4 parties have %d keys", len(keys))
	}
}
