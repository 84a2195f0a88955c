package supervise

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/tree"
	"github.com/pystackx/pystackx/report"
)

// mayMatter is asked of every process that exits. It lets go at once of those that have neither Python nor a sanitizer.
func mayMatter(pid, status int) bool {
	const shadowMemory = 1 << 40 // a sanitizer that is linked in maps more than this
	var mappings []procfs.Mapping
	for _, tid := range procfs.Threads(pid) { // the main thread may have exited long ago
		mappings, _ = procfs.Thread(tid).Mappings()
		if len(mappings) > 0 {
			break
		}
	}
	return slices.ContainsFunc(mappings, func(m procfs.Mapping) bool {
		return m.Exec && strings.Contains(m.Path, "python") ||
			status != 0 && (m.End-m.Start > shadowMemory || m.Exec && known.LibraryOf(m.Path) == known.Sanitizer)
	})
}

// handleExit reports a process that ends with no signal, if a sanitizer has ended it or a test is still running.
func (s *supervisor) handleExit(event tree.Event) {
	process := s.inspectExit(event)
	s.tree.Resume(event, true)
	switch {
	case process == nil:
	case diagnose.IsLeakCheck(process) && !s.toldOfLeakCheck:
		s.toldOfLeakCheck = true
		s.Note("LeakSanitizer cannot work in a process that is traced; set ASAN_OPTIONS=detect_leaks=0, or use --no-trace")
	case !diagnose.IsLeakCheck(process):
		s.reportCrash(report.New(process))
	}
}

func (s *supervisor) inspectExit(event tree.Event) *report.Process {
	tid := s.tree.ExitCaller(event)
	status := event.Status.ExitStatus()
	if tid == 0 || s.ending {
		return nil
	}
	inherited := procfs.Thread(tid).Environment()
	// A handler that exits, as a sanitizer's does, is only the end of a fault.
	var handled *report.Process
	if f := s.faults[event.PID]; f != nil && status != 0 {
		handled = f.handled[tid]
	}
	if handled == nil && !s.exitMatters(event.PID, tid, status, inherited) {
		return nil
	}
	process, err := s.inspect(event.PID, &native.Signal{TID: tid}, &status)
	if err != nil {
		return nil
	}
	if handled != nil && follows(process, handled) {
		handled.Crash.ExitStatus = &status
		return withLaterOutput(handled, process)
	}
	// A program that has renamed itself has lost the record of what it inherited.
	renamed := slices.ContainsFunc(inherited, func(variable string) bool { return !strings.Contains(variable, "=") })
	if diagnose.IsOrderlyExit(process, renamed || handled != nil) {
		return nil
	}
	return process
}

func (s *supervisor) exitMatters(pid, tid, status int, inherited []string) bool {
	target, err := s.tree.Open(pid, nil)
	if err != nil {
		return false
	}
	defer target.Close()
	return inspect.ExitMatters(target, tid, status, inherited)
}
