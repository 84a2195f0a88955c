package inspect

import (
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestASecondReadingKeepsTheAgeOfTheSameCall(t *testing.T) {
	earlier := &report.Process{Threads: []*report.Thread{{TID: 1, Syscall: "futex", AsleepSeconds: 5}}}
	for _, c := range []struct {
		thread report.Thread
		want   float64
	}{
		{report.Thread{TID: 1, Syscall: "futex"}, 5},
		{report.Thread{TID: 1, Syscall: "restart_syscall"}, 5},
		{report.Thread{TID: 1, Syscall: "read"}, 0},
		{report.Thread{TID: 2, Syscall: "futex"}, 0},
	} {
		carryOver([]*report.Thread{&c.thread}, earlier)
		if c.thread.AsleepSeconds != c.want {
			t.Errorf("%+v, want %v s", c.thread, c.want)
		}
	}
}
