package inspect

import (
	"fmt"
	"path"
	"strings"

	"github.com/pystackx/pystackx/internal/profile"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// calls has one for each place that a sampler has seen. Those in C are named at the end, all at once.
type calls struct {
	native  map[nativeKey]*profile.Call
	python  map[pythonPlace]*profile.Call
	process *profile.Call
	roles   map[*native.Module]string
	buffer  []*profile.Call
}

// A pythonPlace is by its texts, since code objects come and go.
type pythonPlace struct {
	name, qualname, file string
	line                 int
}

func newCalls() calls {
	return calls{native: map[nativeKey]*profile.Call{}, python: map[pythonPlace]*profile.Call{}, process: &profile.Call{}, roles: map[*native.Module]string{}}
}

// A threadRoot is the first level of a thread's stacks. Its name may come after its first sample.
type threadRoot struct {
	call  *profile.Call
	named bool
	tries int
}

func (s *Sampler) stackOf(t *sampledThread, got *capture) profile.Stack {
	stack := s.calls.buffer[:0]
	if s.ByProcess {
		stack = append(stack, s.calls.process)
	}
	if s.ByThread {
		stack = append(stack, s.rootOf(t, got))
	}
	if !got.stack.Complete {
		stack = append(stack, s.into.CutShort)
	}
	entries, trusted, gap := got.merged.Entries, !got.torn(), false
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
		if entry.Eval && (!trusted || !runsPython && (!entry.Native.Interrupted || got.outrun)) {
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
		return []report.Frame{{Site: &report.Site{Kind: report.Python, Function: place.name, Qualname: place.qualname, File: place.file, Line: place.line}}}
	})
}

// nativeCall counts by function where no line will be looked up, which keeps the stacks few.
func (s *Sampler) nativeCall(entry merge.Entry) *profile.Call {
	key := keyOfNative(entry.Native, entry.Eval)
	if key.module == nil {
		key.pc, key.traits = 0, key.traits&^afterCall
	} else if start := entry.Native.Function; start != 0 && !entry.Native.Signal && (entry.Eval || s.cachedRole(key.module) != "" && s.Detail != Everything) {
		key.pc, key.traits = start, key.traits&^afterCall
	}
	return callFor(s, s.calls.native, key, func() []report.Frame { return nil })
}

func (s *Sampler) cachedRole(module *native.Module) string {
	role, known := s.calls.roles[module]
	if !known {
		// Until the interpreter has been found, its own module has no role.
		if role = string(s.roleOf(module)); s.python.runtime != nil {
			s.calls.roles[module] = role
		}
	}
	return role
}

func (s *Sampler) rootOf(t *sampledThread, got *capture) *profile.Call {
	const tries = 4
	if t.root.call == nil {
		t.root.call = &profile.Call{Label: fmt.Sprint("thread ", t.tid)}
	}
	if !t.root.named && t.root.tries < tries {
		t.root.tries++
		if name, known := s.python.names[got.ident]; s.python.readable && (!known || name.NativeID != t.id) {
			s.python.names = s.python.runtime.ThreadNames(native.NewSnapshot(s.space, nameBlocks))
		}
		if name := s.nameOf(t.tid, t.id, got.ident); name != "" {
			t.root.call.Label, t.root.named = fmt.Sprintf(`thread %d "%s"`, t.tid, name), true
		}
	}
	return t.root.call
}

func (s *Sampler) nameCalls() {
	words := append([]string{path.Base(s.info.Executable)}, s.info.Command[min(len(s.info.Command), 1):]...)
	s.calls.process.Label = fmt.Sprintf("process %d %.100s", s.info.PID, strings.Join(words, " "))
	found := sites{native: map[nativeKey][]*report.Site{}}
	for key := range s.calls.native {
		found.native[key] = nil
	}
	s.guarded(func() { s.nameNativeSites(found) })
	for key, call := range s.calls.native {
		eval := key.traits&evalFrame != 0
		for _, site := range found.native[key] {
			if key.module == nil {
				site.Function = "[generated code]"
			}
			if !eval || !site.Inlined {
				call.Frames = append(call.Frames, report.Frame{Site: site, Eval: eval})
			}
		}
	}
}
