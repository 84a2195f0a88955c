package sample

import (
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/pystackx/pystackx/internal/capture"
	"github.com/pystackx/pystackx/internal/profile"
	"github.com/pystackx/pystackx/internal/redact"
	"github.com/pystackx/pystackx/internal/symbolize"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// calls has one for each place that a sampler has seen. Those in C are named at the end, all at once.
type calls struct {
	native   map[symbolize.Key]*profile.Call
	python   map[pythonPlace]*profile.Call
	process  *profile.Call
	mappings map[*native.Module]*profile.Mapping
	buffer   []*profile.Call
}

// A pythonPlace is by its texts, since code objects come and go.
type pythonPlace struct {
	name, qualname, file string
	line                 int
}

func newCalls() calls {
	return calls{
		native: map[symbolize.Key]*profile.Call{}, python: map[pythonPlace]*profile.Call{}, process: &profile.Call{},
		mappings: map[*native.Module]*profile.Mapping{},
	}
}

// A threadRoot is the first level of a thread's stacks. Its name may come after its first sample.
type threadRoot struct {
	call  *profile.Call
	named bool
	tries int
}

func (s *Sampler) stackOf(t *thread, got *capture.Thread) profile.Stack {
	stack := s.calls.buffer[:0]
	if s.config.ByProcess {
		stack = append(stack, s.calls.process)
	}
	if s.config.ByThread {
		stack = append(stack, s.rootOf(t, got))
	}
	if !got.Stack.Complete {
		stack = append(stack, s.into.CutShort)
	}
	entries, trusted, gap := got.Merged.Entries, !got.Torn(), false
	for i, entry := range entries {
		if entry.Python != nil {
			if trusted {
				stack = append(stack, s.pythonCall(entry))
			}
			continue
		}
		// A profile has no room for a doubt about one frame.
		if entry.Native.Unverified {
			gap = true
			continue
		}
		if gap {
			stack = append(stack, s.into.Gap)
		}
		stack, gap = append(stack, s.nativeCall(entry)), entry.Native.Gap
		// An eval frame in its prologue or epilogue has no Python frame to know.
		runsPython := i+1 < len(entries) && entries[i+1].Python != nil
		if entry.Eval && (!trusted || !runsPython && (!entry.Native.Interrupted || got.RanOn)) {
			stack = append(stack, s.into.PythonUnknown)
		}
	}
	s.calls.buffer = stack
	return s.into.Stack(stack)
}

// callFor adds to a map only while the recording has room.
func callFor[Key comparable](s *Sampler, known map[Key]*profile.Call, key Key, frames func() []report.Frame) *profile.Call {
	call := known[key]
	if call == nil && !s.into.Full() {
		call = &profile.Call{Frames: frames()}
		known[key] = call
	}
	return call
}

func (s *Sampler) pythonCall(entry merge.Entry) *profile.Call {
	code := entry.Python.Code
	place := pythonPlace{code.Name, code.Qualname, code.File, entry.Python.Line()}
	return callFor(s, s.calls.python, place, func() []report.Frame {
		return []report.Frame{{Site: &report.Site{
			Kind: report.Python, Function: place.name, Qualname: place.qualname, File: place.file, Line: place.line,
		}}}
	})
}

// nativeCall counts by function where no line will be looked up, which keeps the stacks few.
func (s *Sampler) nativeCall(entry merge.Entry) *profile.Call {
	key, frame := symbolize.KeyOf(entry), entry.Native
	switch {
	case frame.Module == nil:
		start, _ := s.tracker.Space.GeneratedAt(frame.Site())
		key = key.At(start)
	case frame.Function == 0, frame.Signal:
	case entry.Eval, s.config.Detail != symbolize.Everything && s.tracker.Role(frame.Module) != "":
		key = key.At(frame.Function)
	}
	return callFor(s, s.calls.native, key, func() []report.Frame { return nil })
}

func (s *Sampler) rootOf(t *thread, got *capture.Thread) *profile.Call {
	const tries = 4
	if t.root.call == nil {
		t.root.call = &profile.Call{Label: fmt.Sprint("thread ", t.TID)}
	}
	if !t.root.named && t.root.tries < tries {
		t.root.tries++
		if name := s.tracker.CurrentName(got); name != "" {
			t.root.call.Label, t.root.named = fmt.Sprintf(`thread %d "%s"`, t.TID, name), true
		}
	}
	return t.root.call
}

func (s *Sampler) nameCalls() {
	info := s.tracker.Info
	words := append([]string{path.Base(info.Executable)}, info.Command[min(len(info.Command), 1):]...)
	s.calls.process.Label = fmt.Sprintf("process %d %.100s", info.PID, strings.Join(redact.Command(words), " "))
	table := symbolize.ResolveKeys(s.tracker.Process, maps.Keys(s.calls.native), s.config.Detail)
	for key, call := range s.calls.native {
		for _, site := range table.Native(key) {
			if site.Module == "" && site.Function == "" {
				site.Function = "[generated code]"
			}
			if !key.Eval() || !site.Inlined {
				call.Frames = append(call.Frames, report.Frame{Site: site, Eval: key.Eval()})
			}
		}
		if module := key.Module(); module != nil {
			call.Mapping = s.mappingOf(module)
		}
	}
}

// mappingOf describes a module once, for the tools that look for its file.
func (s *Sampler) mappingOf(module *native.Module) *profile.Mapping {
	if s.calls.mappings[module] == nil {
		s.calls.mappings[module] = new(profile.Mapping(s.tracker.Load(module)))
	}
	return s.calls.mappings[module]
}
