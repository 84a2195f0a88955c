package profile

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed flamegraph.html
var page string

// boxes merges the stacks by function, or by line if byLine is set. The tree's values are indexes in frames, of which
// the first is the root's.
func (p *Profile) boxes(byLine bool) (frames []frame, boxes tree[int]) {
	frames = []frame{labelFrame("all")}
	boxes = newTree[int]()
	indexes := map[frame]int{}
	for leaf, stack := range p.tree.stacks {
		at := int32(0)
		for _, index := range stack {
			f := frame{function: p.frames[index].function}
			if byLine {
				f.line = p.frames[index].line
			}
			if indexes[f] == 0 {
				indexes[f] = len(frames)
				frames = append(frames, f)
			}
			at = boxes.child(at, indexes[f])
		}
		boxes.nodes[at].count += p.tree.nodes[leaf].count
	}
	return frames, boxes
}

// writeFlameGraph writes one page that needs nothing else.
func writeFlameGraph(p *Profile, w io.Writer) error {
	data := struct {
		Title, Clock, Summary string
		Frames                [][4]string // kind, name, place, short name
		Nodes                 [][3]int    // parent, frame, own samples; each after its parent
	}{Title: p.Title, Clock: p.Clock.Describe(), Summary: p.Summary}
	frames, boxes := p.boxes(false)
	for _, f := range frames {
		data.Frames = append(data.Frames, [4]string{f.kind, f.name, f.place, f.exported().ShortName()})
	}
	for _, box := range boxes.nodes {
		data.Nodes = append(data.Nodes, [3]int{int(box.parent), box.value, box.count})
	}
	return fill(w, page, data)
}

func fill(w io.Writer, text string, data any) error {
	layout, err := template.New("profile").Parse(text)
	if err != nil {
		return err
	}
	return layout.Execute(w, data)
}
