package diagnose

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

type (
	wait   = report.Wait
	thread = report.Thread
)

func processOf(host string, threads ...*thread) *report.Process {
	return &report.Process{Host: host, PID: threads[0].TID, Threads: threads}
}

func waiting(tid int, w wait, holds ...report.LockID) *thread {
	return &thread{TID: tid, Wait: &w, Holds: holds}
}

func summarise(findings []*report.Finding) string {
	var parts []string
	for _, f := range findings {
		parts = append(parts, fmt.Sprint(f.Kind, f.TIDs)+strings.Repeat("+task", len(f.Tasks))+map[bool]string{true: " inferred"}[f.Inferred])
	}
	return strings.Join(parts, ", ")
}

func TestEachRuleOfFindings(t *testing.T) {
	type processes = []*report.Process
	one := func(threads ...*thread) processes { return processes{processOf("", threads...)} }
	mutex := func(owner int) wait { return wait{Kind: report.OnMutex, OwnerTID: owner} }
	a := report.LockID{Offset: 0x10}
	b := report.LockID{Offset: 0x20}
	sharedA := report.LockID{Inode: 7, Offset: 0x10}
	sharedB := report.LockID{Inode: 8, Offset: 0x10}
	onLock := func(id report.LockID) wait { return wait{Kind: report.OnLock, Lock: id} }
	onShared := func(id report.LockID) wait { return wait{Kind: report.OnProcessLock, Lock: id} }
	onFile := func(pid int) wait { return wait{Kind: report.OnFileLock, OwnerPID: pid} }
	queue := func(holder *thread, kind report.WaitKind, count int) processes {
		threads := []*thread{holder}
		for i := range count {
			threads = append(threads, waiting(2+i, wait{Kind: kind, OwnerTID: holder.TID}))
		}
		for _, each := range threads[1:] {
			each.AsleepSeconds = map[bool]float64{false: 2}[kind == report.OnGIL]
		}
		return one(threads...)
	}
	for _, c := range []struct {
		name      string
		processes processes
		want      string
	}{
		{"two mutexes", one(waiting(1, mutex(2)), waiting(2, mutex(1))), "deadlock[1 2]"},
		{"one with a time-out", one(waiting(1, mutex(2)), waiting(2, wait{Kind: report.OnMutex, OwnerTID: 1, Timed: true})), ""},
		{"two Locks", one(waiting(1, onLock(b), a), waiting(2, onLock(a), b)), "deadlock[1 2] inferred"},
		{"a Lock that two seem to hold", one(waiting(1, onLock(b), a), waiting(2, onLock(a), b), &thread{TID: 3, Holds: []report.LockID{a}}), ""},
		{"forks with Locks at one address",
			processes{processOf("", waiting(1, onLock(b), a)), processOf("", waiting(2, onLock(a), b))}, ""},
		{"shared locks",
			processes{processOf("x", waiting(1, onShared(sharedB), sharedA)), processOf("x", waiting(2, onShared(sharedA), sharedB))},
			"deadlock[1 2] inferred"},
		{"like locks on two hosts",
			processes{processOf("x", waiting(1, onShared(sharedB), sharedA)), processOf("y", waiting(2, onShared(sharedA), sharedB))}, ""},
		{"a with block that a fork inherited", one(waiting(1, onShared(sharedA), sharedA)), ""},
		{"like thread ids on two hosts",
			processes{processOf("x", waiting(1, mutex(2)), &thread{TID: 2}), processOf("y", &thread{TID: 1}, waiting(2, mutex(1)))}, ""},
		{"file locks", processes{processOf("x", waiting(1, onFile(2))), processOf("x", waiting(2, onFile(1)))}, "deadlock[1 2]"},
		{"like process ids on two hosts", processes{processOf("x", waiting(1, onFile(2))), processOf("y", waiting(2, onFile(1)))}, ""},
		{"a file lock that another thread may release",
			processes{processOf("", waiting(1, onFile(2))), processOf("", waiting(2, onFile(1)), &thread{TID: 3})}, ""},
		{"an owner that is gone", one(waiting(1, wait{Kind: report.OnRLock, OwnerGone: true})), "orphaned-lock[1]"},
		{"a full pipe", one(waiting(1, wait{Kind: report.OnChild, OwnerPID: 2, BlockedWriter: &report.Writer{PID: 2, TID: 2, Alone: true}})),
			"full-pipe[1 2]"},
		{"a queue", queue(&thread{TID: 1}, report.OnMutex, 5), "contention[1 2 3 4 5 6]"},
		{"a short queue", queue(&thread{TID: 1}, report.OnMutex, 4), ""},
		{"idle workers behind one that accepts", queue(&thread{TID: 1, Syscall: "accept4"}, report.OnMutex, 5), ""},
		{"turns with the GIL", queue(&thread{TID: 1, GIL: report.Holding}, report.OnGIL, 5), ""},
		{"asleep with the GIL", queue(&thread{TID: 1, GIL: report.Holding, Syscall: "read", AsleepSeconds: 2}, report.OnGIL, 5),
			"contention[1 2 3 4 5 6]"},
	} {
		checkFindings(t, c.name, report.New(c.processes...), c.want)
	}
}

// checkFindings also saves the report and reads it back, which must change nothing.
func checkFindings(t *testing.T, name string, r *report.Report, want string) {
	t.Helper()
	saved, err := json.Marshal(r)
	testbed.Check(t, err)
	var loaded report.Report
	testbed.Check(t, json.Unmarshal(saved, &loaded))
	for _, input := range []*report.Report{r, &loaded} {
		findings, _ := Findings(input)
		if got := summarise(findings); got != want {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
		for _, f := range findings {
			if f.Inferred != strings.Contains(f.Summary, "probably") || len(f.Steps) == 0 {
				t.Errorf("%s: %+v", name, f)
			}
		}
		if after, _ := json.Marshal(input); string(after) != string(saved) {
			t.Errorf("%s: the report has changed:\n%s\n%s", name, saved, after)
		}
	}
}
