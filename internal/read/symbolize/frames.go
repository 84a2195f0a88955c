package symbolize

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/report"
)

// Frames returns a thread's frames, outermost first.
func (t *Table) Frames(thread *capture.Thread) []report.Frame {
	const roomForInlined = 8
	frames := make([]report.Frame, 0, len(thread.Merged.Entries)+roomForInlined)
	// The calls inlined into an eval frame are made by its Python frames, and so follow them.
	var inlined []report.Frame
	for _, entry := range thread.Merged.Entries {
		var frame report.Frame
		if entry.Native != nil {
			frame.SP = report.Addr(entry.Native.SP)
			frame.CFA = report.Addr(entry.Native.CFA)
			frame.Unverified = entry.Native.Unverified
		}
		if entry.Python != nil {
			frame.Site = t.Python(entry.Python)
			frame.PairedBy = report.PairingMethod(entry.Evidence.String())
			frame.Locals = reportedLocals(thread.Locals[entry.Python.Addr])
			frames = append(frames, frame)
			continue
		}
		frames = append(frames, inlined...)
		inlined = inlined[:0]
		sites := t.Native(KeyOf(entry))
		frame.UnwoundBy = report.UnwindMethod(entry.Native.Method.String())
		for depth, site := range sites[1:] {
			frame.Site = site
			frame.Locals = t.variablesOf(entry.Native, site, depth+1)
			inlined = append(inlined, frame)
		}
		frame.Locals = t.variablesOf(entry.Native, sites[0], 0)
		frame.Site = sites[0]
		frame.Eval = entry.Eval
		frame.Gap = entry.Native.Gap
		frames = append(frames, frame)
	}
	return append(frames, inlined...)
}

// TaskFrames returns a task's frames, outermost first.
func (t *Table) TaskFrames(task *cpython.Task) (frames []report.Frame) {
	for i := range slices.Backward(task.Frames) {
		frame := report.Frame{Site: t.Python(&task.Frames[i])}
		if i < len(task.Locals) {
			frame.Locals = reportedLocals(task.Locals[i])
		}
		frames = append(frames, frame)
	}
	return frames
}

func reportedLocals(locals []cpython.Local) (reported []report.Local) {
	for _, local := range locals {
		reported = append(reported, report.Local{
			Name: local.Name, Value: local.Value, Argument: local.Argument, Address: report.Addr(local.Address),
		})
	}
	return reported
}
