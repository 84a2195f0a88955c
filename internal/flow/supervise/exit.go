package supervise

import (
	"github.com/pystackx/pystackx/internal/diagnose/verdict"
	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/tree"
	"github.com/pystackx/pystackx/report"
)

// mayMatter is asked of every process that exits, so that most can be let go at once.
func mayMatter(pid, status int) bool {
	for _, tid := range procfs.Threads(pid) { // the main thread may have exited long ago
		mappings, _ := procfs.Thread(tid).Mappings()
		if len(mappings) > 0 {
			return mayBeCrashExit(mappings, status)
		}
	}
	return false
}

// handleExit reports a process that ends with no signal, if a sanitizer has ended it or a test is still running.
func (s *supervisor) handleExit(event tree.Event) {
	process := s.inspectExit(event)
	s.tree.Resume(event, true)
	if process == nil {
		return
	}
	if !verdict.IsLeakCheck(process) {
		s.reportCrash(process)
		return
	}
	if !s.toldOfLeakCheck {
		s.toldOfLeakCheck = true
		s.out.note("LeakSanitizer cannot work in a process that is traced; set ASAN_OPTIONS=detect_leaks=0, or use --no-trace")
	}
}

// inspectExit returns nil if there is nothing to report.
func (s *supervisor) inspectExit(event tree.Event) *report.Process {
	tid := s.tree.ExitCaller(event)
	if tid == 0 || s.ending {
		return nil
	}
	status := event.Status.ExitStatus()
	inherited := procfs.Thread(tid).Environment()
	var handled *report.Process
	if captured := s.faults[event.PID]; captured != nil && status != 0 {
		handled = captured.handled[tid]
	}
	if handled == nil && !s.exitMatters(event.PID, tid, status, inherited) {
		return nil
	}
	exiting, err := s.inspectCrash(event.PID, &native.Signal{TID: tid}, &status)
	if err != nil {
		return nil
	}
	return crashBehindExit(exiting, handled, status, inherited)
}

func (s *supervisor) exitMatters(pid, tid, status int, inherited []string) bool {
	target, err := s.tree.Open(pid, nil)
	if err != nil {
		return false
	}
	defer target.Close()
	return inspect.ExitMatters(target, tid, status, inherited)
}
