// Package pyspy writes a report as py-spy 0.4 writes a dump, for the programs that read that.
package pyspy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// Options say what a dump has.
type Options struct {
	Native, Locals bool
	// Shorten gives the short form of a Python file's path.
	Shorten func(file string) string
}

// A Trace is one thread, with py-spy's fields.
type Trace struct {
	PID      int     `json:"pid"`
	Ident    uint64  `json:"thread_id"`
	Name     *string `json:"thread_name"`
	TID      int     `json:"os_thread_id"`
	Active   bool    `json:"active"`
	HoldsGIL bool    `json:"owns_gil"`
	// Frames is innermost first.
	Frames []frame `json:"frames"`
	// ProcessInfo is null in all of py-spy's dumps.
	ProcessInfo *struct{} `json:"process_info"`
}

type frame struct {
	Name      string  `json:"name"`
	File      string  `json:"filename"`
	Module    *string `json:"module"`
	ShortFile string  `json:"short_filename"`
	Line      int     `json:"line"`
	Locals    []local `json:"locals"`
	// One or the other marks the first frame of an eval call, as the version has it.
	Entry     bool `json:"is_entry"`
	ShimEntry bool `json:"is_shim_entry"`
}

type local struct {
	Name     string `json:"name"`
	Address  uint64 `json:"addr"`
	Argument bool   `json:"arg"`
	Value    string `json:"repr"`
}

// Traces has the threads that the interpreters know, the newest of each process first.
func Traces(r *report.Report, options Options) []Trace {
	traces := []Trace{}
	for _, p := range r.Processes {
		traces = append(traces, tracesOf(p, options)...)
	}
	return traces
}

func tracesOf(p *report.Process, options Options) (traces []Trace) {
	for _, t := range slices.Backward(p.Threads) {
		if t.Ident == 0 {
			continue
		}
		trace := Trace{
			PID: p.PID, Ident: uint64(t.Ident), TID: t.TID, Active: t.State == report.Running, HoldsGIL: t.GIL == report.Holding,
			Frames: framesOf(p, t, options),
		}
		if t.Name != "" {
			trace.Name = &t.Name
		}
		traces = append(traces, trace)
	}
	return traces
}

func framesOf(p *report.Process, t *report.Thread, options Options) []frame {
	var major, minor int
	_, _ = fmt.Sscanf(p.PythonVersion, "%d.%d", &major, &minor) // one that is not known has no Python frames
	frames := []frame{}
	shown := view.Visible(t)
	outermost := -1
	for i, f := range slices.Backward(t.Frames) {
		switch {
		case f.Kind == report.Python:
			first := i == 0 || t.Frames[i-1].Kind != report.Python || t.Frames[i-1].CFA != f.CFA
			described := frame{Name: f.Function, File: f.File, ShortFile: options.Shorten(f.File), Line: f.Line}
			described.Entry = major < 3 || minor < 11 || minor == 11 && first
			described.ShimEntry = major == 3 && minor > 11 && first
			if options.Locals {
				described.Locals = localsOf(f)
			}
			frames, outermost = append(frames, described), len(frames)
		// The format has no way to say that a frame is in doubt.
		case options.Native && shown[i] && !f.Eval && !f.Unverified:
			file := cmp.Or(f.File, f.Module)
			frames = append(frames, frame{
				Name: view.Name(&f), File: file, Module: &f.Module, ShortFile: file[strings.LastIndexByte(file, '/')+1:], Line: f.Line,
				Entry: true, ShimEntry: true,
			})
		}
	}
	if outermost >= 0 {
		frames[outermost].ShimEntry = true // in every version
	}
	return frames
}

func localsOf(f report.Frame) []local {
	locals := []local{}
	for _, each := range f.Locals {
		locals = append(locals, local{each.Name, uint64(each.Address), each.Argument, each.Value})
	}
	return locals
}
