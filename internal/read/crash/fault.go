package crash

import (
	"slices"
	"syscall"

	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// addFault records the processor's state, and what the faulting instruction touched.
func (s *crashSite) addFault(crash *report.Crash) {
	if len(s.frames) == 0 {
		return
	}
	frame := &s.frames[0]
	regs := frame.Registers()
	for number, name := range s.Info.Arch.RegisterNames() {
		if value, known := regs.Get(number); known {
			if crash.Registers == nil {
				crash.Registers = map[string]report.Addr{}
			}
			crash.Registers[name] = report.Addr(value)
		}
	}
	if s.signal.Origin == native.Sent || s.signal.Number == 0 {
		return
	}
	text, access := s.Space.Instruction(frame, s.signal.Address)
	crash.Instruction = text
	if s.signal.Number != syscall.SIGSEGV && s.signal.Number != syscall.SIGBUS {
		return
	}
	switch access {
	case native.Reads:
		crash.Access = report.Read
	case native.Writes:
		crash.Access = report.Write
	}
	if s.signal.Origin != native.Fault {
		return
	}
	if s.signal.Address == frame.PC {
		crash.Access = report.Execute
		crash.Instruction = ""
	}
	if m, _ := s.Space.MappingFrom(s.signal.Address); m.Contains(s.signal.Address) {
		crash.Mapping = describeMapping(m)
	}
}

func describeMapping(m native.Mapping) *report.Mapping {
	permissions := []byte("rwx")
	for i, has := range []bool{!m.Guard, m.Write, m.Exec} {
		if !has {
			permissions[i] = '-'
		}
	}
	return &report.Mapping{
		Path: m.Path, Start: report.Addr(m.Start), End: report.Addr(m.End), Offset: report.Addr(m.Offset),
		Permissions: string(permissions), Deleted: m.Stale,
	}
}

// lacksGIL reports whether the thread may not call the C API: the interpreter has a GIL, and the thread does not hold it.
func (s *crashSite) lacksGIL(read *capture.Thread) bool {
	if s.Python == nil || s.Python.Version.FreeThreaded || read.GIL.Held {
		return false
	}
	if read.GIL.Exists {
		return true
	}
	// With no thread state, the lack is certain only for a thread that runs no Python.
	isForeign := len(read.States) == 0 && read.TID != s.Info.PID
	hasEvalFrame := slices.ContainsFunc(read.Stack.Frames, func(f native.Frame) bool { return f.Anchored })
	return isForeign && read.Stack.Complete && !hasEvalFrame
}
