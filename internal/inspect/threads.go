package inspect

import (
	"iter"
	"slices"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

func (in *inspection) describeThreads(captures []*capture, s sites) []*report.Thread {
	// Threads are read one after another, so several may each have held the GIL in their turn. The last counts.
	holders := map[native.Range]int64{}
	for _, c := range captures {
		if c.gil.Held {
			holders[c.gil.Lock] = max(holders[c.gil.Lock], c.order)
		}
	}
	markMuslGILWaiters(in.space, captures)
	threads := make([]*report.Thread, len(captures))
	inParallel(len(captures), in.workersFor(len(captures)), func(indexes iter.Seq[int]) {
		for i := range indexes {
			threads[i] = in.describeThread(captures[i], s, holders[captures[i].gil.Lock] == captures[i].order)
		}
	})
	return threads
}

func (in *inspection) describeThread(c *capture, s sites, lastHolder bool) *report.Thread {
	t := &report.Thread{
		TID: c.TID, State: report.ThreadState(c.State), StackBase: report.Addr(c.merged.Base), StackTop: report.Addr(c.top),
		Incomplete: len(c.stack.Frames) > 0 && !c.stack.Complete, Unsure: c.unsure, Frames: framesOf(c, s),
		InGreenlet: c.stack.Host != nil && c.stack.Complete,
	}
	if in.Detail != AddressesOnly {
		t.Name = in.nameOf(c.TID, c.id, c.ident)
	}
	if c.Syscall != nil {
		t.Syscall = c.Syscall.Name
	}
	switch {
	case c.gil.Held && lastHolder:
		t.GIL = report.Holding
	case c.gil.Exists && !c.gil.Held && awaitsGIL(c, t.Frames):
		t.GIL = report.Waiting
	}
	t.Collecting = slices.ContainsFunc(t.Frames, isCollector)
	return t
}

func framesOf(c *capture, s sites) []report.Frame {
	const roomForInlined = 8
	frames := make([]report.Frame, 0, len(c.merged.Entries)+roomForInlined)
	// The calls inlined into an eval frame are made by its Python frames, and so follow them.
	var inlined []report.Frame
	for _, entry := range c.merged.Entries {
		var frame report.Frame
		if entry.Native != nil {
			frame.SP, frame.CFA = report.Addr(entry.Native.SP), report.Addr(entry.Native.CFA)
			frame.Unverified = entry.Native.Unverified
		}
		if entry.Python != nil {
			frame.Site, frame.PairedBy = s.python[keyOfPython(entry.Python)], report.PairingMethod(entry.Evidence.String())
			frame.Locals = c.locals[entry.Python.Addr]
			frames = append(frames, frame)
			continue
		}
		frames, inlined = append(frames, inlined...), inlined[:0]
		chain := s.native[keyOfNative(entry.Native, entry.Eval)]
		frame.UnwoundBy = report.UnwindMethod(entry.Native.Method.String())
		for _, frame.Site = range chain[1:] {
			inlined = append(inlined, frame)
		}
		frame.Site, frame.Eval, frame.Gap = chain[0], entry.Eval, entry.Native.Gap
		frames = append(frames, frame)
	}
	return append(frames, inlined...)
}

func awaitsGIL(c *capture, frames []report.Frame) bool {
	sleeps := c.Syscall != nil && (c.Syscall.Name == "futex" || c.Syscall.Name == "restart_syscall")
	if sleeps && c.gil.Lock.Size() > 0 {
		return c.queuedForGIL || c.gil.Lock.Contains(native.Addr(c.Syscall.Args[0]))
	}
	// Before 3.7 the lock cannot be found, and between its naps a waiter is in no system call.
	for i, frame := range slices.Backward(frames) {
		switch {
		case frame.Function == "take_gil":
			return true
		case frame.Function == "" && frame.Role == report.Interpreter && i > 0 && takesGIL(frames[i-1].Function):
			return true // take_gil, in a stripped interpreter
		case frame.Role == report.System, frame.Inlined, frame.Function == "PyThread_acquire_lock":
		default:
			return sleeps && (frame.Kind == report.Python || takesGIL(frame.Function))
		}
	}
	return false
}

func takesGIL(function string) bool {
	return function == "PyEval_RestoreThread" || function == "PyEval_AcquireThread"
}

// isCollector finds the thread that runs a collection. The GIL does not tell, as a finalizer may release it.
func isCollector(frame report.Frame) bool {
	if frame.Role != report.Interpreter {
		return false
	}
	switch frame.Function {
	case "collect", "gc_collect_main", "_PyGC_Collect", "gc_collect", "gc_collect_region", "gc_collect_internal", "collect_with_callback", "gc_collect_with_callback":
		return true
	}
	return false
}
