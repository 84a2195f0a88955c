package profile

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/view"
	"github.com/pystackx/pystackx/report"
)

// A Profile is a finished recording, in which equal frames are one.
type Profile struct {
	About
	frames []frame
	// places has, for each C frame, the first address at which it was seen.
	places map[int32]place
	tree   tree[int32] // of indexes in frames
}

// About says how a profile was taken.
type About struct {
	Title string
	// Clock is "cpu", "wall" or "gil".
	Clock            string
	Start            time.Time
	Duration, Period time.Duration
	// Summary is for people: the rate achieved, and what was lost.
	Summary string
}

// Values of frame.kind.
const (
	pythonKind = "python"
	nativeKind = "native"
	labelKind  = "label"
)

// A frame's texts are safe for a terminal.
type frame struct {
	kind, name, file, module string
	line                     int
}

// place is the short form of where a frame is.
func (f frame) place() string {
	switch {
	case f.file != "" && f.kind == pythonKind:
		return known.ImportPath(f.file)
	case f.file != "":
		return path.Base(f.file)
	case f.module != "":
		return known.ModuleName(f.module)
	}
	return ""
}

// Finish leaves out the interpreter's plumbing, as a dump does, unless allFrames is set. All calls must have been named.
func (r *Recording) Finish(about About, allFrames bool) *Profile {
	p := &Profile{About: about, tree: newTree[int32](), places: map[int32]place{}}
	byValue, bySite := map[frame]int32{}, map[*report.Site]int32{}
	intern := func(f frame) int32 {
		if _, seen := byValue[f]; !seen {
			byValue[f], p.frames = int32(len(p.frames)), append(p.frames, f)
		}
		return byValue[f]
	}
	var frames []report.Frame
	for stack, count := range r.tree.stacks {
		frames = frames[:0]
		for _, call := range slices.Backward(stack) {
			frames = append(frames, call.Frames...)
		}
		shown, at := view.Visible(&report.Thread{Frames: frames}), int32(0)
		for _, call := range slices.Backward(stack) {
			if call.Label != "" {
				at = p.tree.child(at, intern(frame{kind: labelKind, name: view.Escape(call.Label)}))
			}
			for i, f := range call.Frames {
				if _, seen := bySite[f.Site]; !seen {
					bySite[f.Site] = intern(frameAt(f))
					p.notePlace(bySite[f.Site], call.Mapping, f.PC)
				}
				if allFrames || shown[i] && !f.Eval {
					at = p.tree.child(at, bySite[f.Site])
				}
			}
			shown = shown[len(call.Frames):]
		}
		if at == 0 {
			at = p.tree.child(0, intern(frame{kind: labelKind, name: "[interpreter]"}))
		}
		p.tree.nodes[at].count += count
	}
	return p
}

// A place is an address in a module.
type place struct {
	mapping Mapping
	pc      uint64
}

func (p *Profile) notePlace(index int32, mapping *Mapping, pc *report.Addr) {
	if _, noted := p.places[index]; !noted && mapping != nil && pc != nil {
		p.places[index] = place{*mapping, uint64(*pc)}
	}
}

func frameAt(at report.Frame) frame {
	f := frame{kind: nativeKind, name: view.Name(&at), line: at.Line}
	f.file, f.module = view.Escape(at.File), view.Escape(at.Module)
	if at.Kind == report.Python {
		f.kind = pythonKind
	}
	return f
}

// A Writer writes one format.
type Writer func(*Profile, io.Writer) error

// WriterFor picks the format by the ending of a file's name.
func WriterFor(name string) (Writer, error) {
	for _, format := range []struct {
		endings string
		write   Writer
	}{
		{".pb.gz .pprof", writePprof}, {".folded", writeFolded}, {".speedscope.json", writeSpeedscope}, {".html",
			writeFlameGraph},
	} {
		for ending := range strings.FieldsSeq(format.endings) {
			if strings.HasSuffix(strings.ToLower(name), ending) {
				return format.write, nil
			}
		}
	}
	return nil, fmt.Errorf("the ending of %s picks the format: .html, .pb.gz, .folded or .speedscope.json",
		cmp.Or(name, "the file"))
}
