package sample

import (
	"slices"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// A reading is what is kept of a thread's last sample.
type reading struct {
	// calls is outermost first. addresses has an address for each call, if examples are kept.
	calls     []*profile.Call
	addresses []report.Addr
	// python is how many calls lead up to and include the last Python frame.
	python int
	// pythonFrames is what was read of Python's stack, innermost first. It is kept only for a caller of a library.
	pythonFrames []cpython.Frame
	// libraries are the program's own libraries that the last Python frame has called into.
	libraries    []*native.Module
	running, gil bool
	// isWorker is set for a library's own thread in a Python process.
	isWorker bool
	// stack is the reading's place in the recording, and callers the same without the last call. Each is zero until
	// it is wanted.
	stack, callers profile.Stack
}

func (s *Sampler) push(t *thread, call *profile.Call, frame *native.Frame) {
	t.calls = append(t.calls, call)
	if !s.into.Examples {
		return
	}
	var address report.Addr
	if frame != nil {
		address = report.Addr(frame.CFA)
	}
	t.addresses = append(t.addresses, address)
}

func (s *Sampler) describe(t *thread, got *capture.Thread) {
	t.reading = reading{calls: t.calls[:0], addresses: t.addresses[:0], libraries: t.libraries[:0], gil: got.GIL.Held}
	entries := got.Merged.Entries
	trusted := !got.Torn()
	gap := false
	withC := !s.config.HideNative
	if !got.Stack.Complete && withC {
		s.push(t, s.into.CutShort, nil)
	}
	for i, entry := range entries {
		switch {
		case capture.IsUnknown(entry):
			s.pushUnknown(t)
			continue
		case entry.Python != nil && trusted:
			s.push(t, s.pythonCall(entry.Python), entry.Native)
			t.python = len(t.calls)
			t.libraries = t.libraries[:0]
			continue
		case entry.Python != nil:
			continue
		case entry.Native.Unverified: // a profile has no room for a doubt about one frame
			gap = true
			continue
		case withC:
			if gap {
				s.push(t, s.into.Gap, nil)
			}
			s.push(t, s.nativeCall(entry), entry.Native)
			s.noteLibrary(t, entry.Native.Module)
			gap = entry.Native.Gap
		}
		runsPython := i+1 < len(entries) && entries[i+1].Python != nil
		// An eval frame in its prologue or epilogue has no Python frame to know.
		isInPrologue := entry.Native.Interrupted && !got.RanOn
		isExplained := trusted && (runsPython || isInPrologue)
		if entry.Eval && !isExplained {
			s.pushUnknown(t)
		}
	}
	if t.python > 0 && len(t.libraries) > 0 {
		for _, chain := range got.Chains {
			t.pythonFrames = append(t.pythonFrames, chain.Frames...)
		}
	}
	isInterpreted := func(e merge.Entry) bool { return e.Eval || e.Python != nil }
	mayBeWorker := len(t.libraries) > 0 && s.RunsPython() && t.TID != s.Process.PID
	t.isWorker = mayBeWorker && !slices.ContainsFunc(entries, isInterpreted)
}

// pushUnknown stands for Python frames. A Python frame further out is then not the caller of the C frames that follow.
func (s *Sampler) pushUnknown(t *thread) {
	s.push(t, s.into.PythonUnknown, nil)
	t.python = 0
}

// noteLibrary passes over the executable, as the threads of a program that embeds Python have work of their own.
func (s *Sampler) noteLibrary(t *thread, module *native.Module) {
	if module == nil || slices.Contains(t.libraries, module) {
		return
	}
	if s.tracker.Role(module) == "" && module.Path != s.tracker.Info.Executable {
		t.libraries = append(t.libraries, module)
	}
}

func (s *Sampler) describePython(t *thread, got *capture.Glimpse) {
	t.gil = got.GIL.Held
	if got.Unchanged && len(t.calls) == len(got.Frames) {
		t.calls[len(t.calls)-1] = s.pythonCall(&got.Frames[0])
		t.stack = profile.Stack{}
		return
	}
	t.reading = reading{calls: t.calls[:0], addresses: t.addresses[:0], gil: t.gil}
	for i := range slices.Backward(got.Frames) {
		s.push(t, s.pythonCall(&got.Frames[i]), nil)
	}
	if !got.Whole {
		s.push(t, s.into.PythonUnknown, nil)
	}
}

func (s *Sampler) stackOf(t *thread) profile.Stack {
	if t.stack == (profile.Stack{}) {
		last := len(t.calls) - 1
		if t.callers == (profile.Stack{}) {
			t.callers = s.into.Extend(s.rootsOf(t), t.calls[:last]...)
		}
		t.stack = s.into.Extend(t.callers, t.calls[last])
		s.into.NoteAddresses(t.stack, t.addresses)
	}
	return t.stack
}

func (s *Sampler) processRoot() (stack profile.Stack) {
	if s.config.ByProcess {
		return s.into.Extend(stack, s.calls.process)
	}
	return stack
}

func (s *Sampler) rootsOf(t *thread) profile.Stack {
	if s.config.ByThread {
		return s.into.Extend(s.processRoot(), t.root)
	}
	return s.processRoot()
}
