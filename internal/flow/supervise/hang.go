package supervise

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/read/waits"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

func (s *supervisor) dumpTree(reason report.HangReason, after time.Duration) {
	r := report.New()
	r.Hang = &report.Hang{Reason: reason, Seconds: after.Round(time.Millisecond).Seconds()}
	s.Inspect.Host = &waits.Host{}
	s.Inspect.Memo = &work.Memo{}
	defer func() { s.Inspect.Host, s.Inspect.Memo = nil, nil }()
	defer s.Inspect.Memo.Close()
	for _, pid := range s.tree.Processes() {
		if process, err := s.inspect(pid, nil, nil); err == nil {
			r.Processes = append(r.Processes, process)
		} else if procfs.Alive(pid) {
			r.Warnings = append(r.Warnings, err.Error())
		}
	}
	inspect.AddFindings(context.Background(), r, func(pid int) (*live.Process, error) { return s.tree.Open(pid, nil) },
		s.Inspect)
	diagnose.Hang(r, s.Inspect.Rules)
	s.report(r)
}

// endTree asks first. A process in an uninterruptible wait outlasts even SIGKILL, and is given up on.
func (s *supervisor) endTree() {
	const killPatience = 2 * time.Second
	s.ending = true
	// An untraced process is lost from the tree when its parent dies, so each is remembered.
	var members []int
	living := func() []int {
		members = append(members, s.tree.Processes()...)
		slices.Sort(members)
		members = slices.DeleteFunc(slices.Compact(members), func(pid int) bool { return !procfs.Alive(pid) })
		return members
	}
	told := s.releaseHeld()
	for _, pid := range living() {
		if !slices.Contains(told, pid) {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	if s.waitUntil(time.Now().Add(s.KillAfter), func() bool { return len(living()) == 0 && s.status != nil }) {
		return
	}
	ended := s.waitUntil(time.Now().Add(killPatience), func() bool {
		for _, pid := range living() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(members) == 0 && s.status != nil
	})
	if !ended {
		s.Note(fmt.Sprintf("these processes could not be ended: %v", members))
	}
	if s.status == nil {
		s.status = new(syscall.WaitStatus(syscall.SIGKILL))
	}
}
