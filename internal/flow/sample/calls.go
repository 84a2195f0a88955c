package sample

import (
	"maps"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// calls has one for each place that a sampler has seen. Those in C are named later, many at once.
type calls struct {
	native map[symbolize.Key]*profile.Call
	// unnamed has where the function of each new one begins.
	unnamed  map[symbolize.Key]native.Addr
	python   map[pythonPlace]*profile.Call
	process  *profile.Call
	mappings map[*native.Module]*profile.Mapping
}

// A pythonPlace is by its texts, since code objects come and go.
type pythonPlace struct {
	name, qualname, file string
	line                 int
}

func newCalls(process *profile.Process) calls {
	return calls{
		native: map[symbolize.Key]*profile.Call{}, unnamed: map[symbolize.Key]native.Addr{}, python: map[pythonPlace]*profile.Call{},
		process: &profile.Call{Process: process}, mappings: map[*native.Module]*profile.Mapping{},
	}
}

// trim keeps the memory flat under a program that keeps making code. All calls must have been named.
func (c *calls) trim() {
	const mostKept = 1 << 15
	if len(c.native)+len(c.python) > mostKept {
		clear(c.native)
		clear(c.python)
	}
}

// pythonCall, like nativeCall, adds to its map only while the recording has room.
func (s *Sampler) pythonCall(frame *cpython.Frame) *profile.Call {
	code := frame.Code
	place := pythonPlace{code.Name, code.Qualname, code.File, code.FirstLine}
	if !s.config.FirstLines {
		place.line = frame.Line()
	}
	call := s.calls.python[place]
	if call == nil && s.into.Full() {
		return s.into.Overflow
	} else if call == nil {
		call = &profile.Call{Frames: []report.Frame{{Site: &report.Site{
			Kind: report.Python, Function: place.name, Qualname: place.qualname, File: place.file, Line: place.line,
		}}}}
		s.calls.python[place] = call
	}
	return call
}

// nativeCall counts by function where no line will be looked up, which keeps the stacks few.
func (s *Sampler) nativeCall(entry merge.Entry) *profile.Call {
	key := symbolize.KeyOf(entry)
	frame := entry.Native
	switch {
	case frame.Module == nil:
		start, _ := s.tracker.Space.GeneratedAt(frame.Site())
		key = key.At(start)
	case frame.Function == 0, frame.Signal:
	case entry.Eval, s.config.FirstLines, s.config.Detail != symbolize.Everything && s.tracker.Role(frame.Module) != "":
		key = key.At(frame.Function)
	}
	call := s.calls.native[key]
	if call == nil && s.into.Full() {
		return s.into.Overflow
	} else if call == nil {
		call = &profile.Call{}
		s.calls.native[key], s.calls.unnamed[key] = call, frame.Function
	}
	return call
}

func (s *Sampler) nameCalls() {
	table := symbolize.ResolveKeys(s.tracker.Process, maps.Keys(s.calls.unnamed), s.config.Detail)
	for key, start := range s.calls.unnamed {
		call := s.calls.native[key]
		module := key.Module()
		for _, site := range table.Native(key) {
			if site.Function == "" && module == nil {
				site.Function = "[generated code]"
			} else if site.Function == "" && start != 0 { // it is known by its start, wherever it was sampled
				site.Offset = report.Addr(start - module.Bias())
			}
			if !key.Eval() || !site.Inlined {
				call.Frames = append(call.Frames, report.Frame{Site: site, Eval: key.Eval()})
			}
		}
		if module != nil {
			call.Mapping = s.mappingOf(module)
		}
	}
	clear(s.calls.unnamed)
}

// mappingOf describes a module once, for the tools that look for its file.
func (s *Sampler) mappingOf(module *native.Module) *profile.Mapping {
	if s.calls.mappings[module] == nil {
		s.calls.mappings[module] = new(profile.Mapping(s.tracker.Load(module)))
	}
	return s.calls.mappings[module]
}
