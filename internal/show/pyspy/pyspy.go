// Package pyspy writes a report as py-spy 0.4 writes a dump, for the programs that read py-spy's output.
//
// It only reads a report, and opens no file. Begin at [Traces], which is the JSON; [Text] prints the same.
package pyspy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/party"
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
	// Entry marks the first frame of an eval call up to Python 3.11, and ShimEntry does from 3.12.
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
			PID:      p.PID,
			Ident:    uint64(t.Ident),
			TID:      t.TID,
			Active:   t.State == report.Running,
			HoldsGIL: t.GIL == report.Holding,
			Frames:   framesOf(p, t, options),
		}
		if t.Name != "" {
			trace.Name = &t.Name
		}
		traces = append(traces, trace)
	}
	return traces
}

func framesOf(p *report.Process, t *report.Thread, options Options) []frame {
	minor := minorVersion(p)
	shown := view.StackOf(party.OfThread(p, t)).Visible()
	frames := []frame{}
	outermostPython := -1
	for i, f := range slices.Backward(t.Frames) {
		if f.Kind == report.Python {
			described := pythonFrame(&f, options)
			beginsEval := i == 0 || t.Frames[i-1].Kind != report.Python || t.Frames[i-1].CFA != f.CFA
			described.Entry = minor < 11 || minor == 11 && beginsEval
			described.ShimEntry = minor > 11 && beginsEval
			outermostPython = len(frames)
			frames = append(frames, described)
			continue
		}
		// The format has no way to say that a frame is in doubt.
		isWorthShowing := shown[i] && !f.Eval && !f.Unverified
		if options.Native && isWorthShowing {
			frames = append(frames, nativeFrame(&f))
		}
	}
	if outermostPython >= 0 {
		frames[outermostPython].ShimEntry = true // in every version
	}
	return frames
}

// minorVersion is that of Python 3. It is 0 for Python 2, and for a process that has no interpreter.
func minorVersion(p *report.Process) (minor int) {
	_, _ = fmt.Sscanf(p.PythonVersion, "3.%d", &minor)
	return minor
}

func pythonFrame(f *report.Frame, options Options) frame {
	described := frame{Name: f.Function, File: f.File, ShortFile: options.Shorten(f.File), Line: f.Line}
	if options.Locals {
		described.Locals = []local{}
		for _, each := range f.Locals {
			variable := local{Name: each.Name, Address: uint64(each.Address), Argument: each.Argument, Value: each.Value}
			described.Locals = append(described.Locals, variable)
		}
	}
	return described
}

func nativeFrame(f *report.Frame) frame {
	file := cmp.Or(f.File, f.Module)
	return frame{
		Name:      view.Name(f),
		File:      file,
		Module:    &f.Module,
		ShortFile: file[strings.LastIndexByte(file, '/')+1:],
		Line:      f.Line,
		Entry:     true,
		ShimEntry: true,
	}
}
