package profile

import (
	"path"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// Finish leaves out the interpreter's plumbing, as a dump does. All calls must have been named.
func (r *Recording) Finish(about About, style Style) *Profile {
	about.Clock = r.Clock
	r.maskSites()
	f := finisher{Profile: New(about, style), bySite: map[*report.Site]int32{}}
	if !style.Processes {
		f.workers = workerLabels(r.tree)
	}
	nodes := map[int32]int32{}
	heaviest := map[int32]int{}
	for leaf, calls := range r.tree.stacks {
		at := f.add(calls)
		own := r.tree.nodes[leaf].counts
		f.tree.nodes[at].add(own)
		if r.Timeline {
			nodes[leaf] = at
		}
		if r.Examples && own.count > heaviest[at] {
			f.examples[at] = &Example{slices.Clone(calls), r.addresses[leaf]}
			heaviest[at] = own.count
		}
	}
	f.Holds = r.holds
	f.TimelineFrom = r.timeline.from
	f.spans = slices.Concat(r.timeline.spans[r.timeline.next:], r.timeline.spans[:r.timeline.next])
	for i, s := range f.spans {
		if _, added := nodes[s.node]; !added && !s.gil {
			nodes[s.node] = f.add(r.tree.path(s.node, nil))
		}
		f.spans[i].node = nodes[s.node]
	}
	return f.Profile
}

// maskSites is for code whose file is named after a URL or a token. Commands and threads' names are masked as they are read.
func (r *Recording) maskSites() {
	var frames [][]report.Frame
	for _, n := range r.tree.nodes[1:] {
		frames = append(frames, n.value.Frames)
	}
	r.Masker.Mask(&frames)
}

type finisher struct {
	*Profile
	bySite  map[*report.Site]int32
	workers map[*Process]string
	buffer  []report.Frame
}

// add returns the node of a stack.
func (f *finisher) add(calls []*Call) (at int32) {
	f.buffer = f.buffer[:0]
	for _, call := range calls {
		f.buffer = append(f.buffer, call.Frames...)
	}
	shown := view.Visible(&report.Thread{Frames: f.buffer})
	for _, call := range calls {
		for _, label := range f.labelsOf(call) {
			at = f.tree.child(at, f.intern(labelFrame(label)))
		}
		for i, each := range call.Frames {
			// The time in the eval function is the own time of the Python frame that it runs.
			if !f.style.AllFrames && (!shown[i] || each.Eval || known.IsOpcodeHandler(call.Frames[0].Function)) {
				continue
			}
			if _, seen := f.bySite[each.Site]; !seen {
				f.bySite[each.Site] = f.intern(f.frameAt(each))
				f.notePlace(f.bySite[each.Site], call.Mapping, each.PC)
			}
			at = f.tree.child(at, f.bySite[each.Site])
		}
		shown = shown[len(call.Frames):]
	}
	if at == 0 {
		at = f.tree.child(0, f.intern(labelFrame("[interpreter]")))
	}
	return at
}

func (f *finisher) labelsOf(call *Call) []string {
	switch {
	case call.Label != "":
		return []string{call.Label}
	case call.Process != nil && f.style.PySpy:
		return call.Process.pySpyLabels()
	case call.Process != nil && f.workers[call.Process] != "":
		return []string{f.workers[call.Process]}
	case call.Process != nil:
		return []string{call.Process.label()}
	case call.Thread != nil && f.style.PySpy:
		return []string{call.Thread.pySpyLabel()}
	case call.Thread != nil:
		return []string{call.Thread.label()}
	}
	return nil
}

func labelFrame(label string) frame {
	return frame{function: function{kind: labelKind, name: view.Escape(label)}}
}

func (f *finisher) frameAt(at report.Frame) frame {
	named := frame{function: function{kind: nativeKind, name: view.Name(&at)}, file: view.Escape(at.File), module: view.Escape(at.Module)}
	if !f.style.NoLines {
		named.line = at.Line
	}
	switch {
	case at.Kind == report.Python && f.style.Shorten != nil:
		named.kind = pythonKind
		named.place = view.Escape(f.style.Shorten(at.File))
	case at.Kind == report.Python:
		named.kind, named.place = pythonKind, known.ImportPath(named.file)
	case at.File != "":
		named.place = path.Base(named.file)
	case at.Module != "":
		named.place = known.ModuleName(named.module)
	}
	if f.style.PySpy && at.Kind == report.Python {
		named.name = view.Escape(at.Function)
	}
	return named
}
