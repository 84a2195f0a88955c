package profile

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
)

//go:embed flamegraph.html
var page string

// writeFlameGraph writes one page that needs nothing else. A box is a function, whatever its lines.
func writeFlameGraph(p *Profile, w io.Writer) error {
	data := struct {
		Title, Clock, Summary string
		Frames                [][3]string // kind, name, place
		Nodes                 [][3]int    // parent, frame, own samples; each after its parent
	}{Title: p.Title, Clock: p.Clock, Summary: p.Summary, Frames: [][3]string{{labelKind, "all", ""}}}
	functions, boxes := map[[3]string]int{}, newTree[int]()
	for stack, count := range p.tree.stacks {
		at := int32(0)
		for _, index := range slices.Backward(stack) {
			f := p.frames[index]
			function := [3]string{f.kind, f.name, f.place()}
			if functions[function] == 0 {
				functions[function], data.Frames = len(data.Frames), append(data.Frames, function)
			}
			at = boxes.child(at, functions[function])
		}
		boxes.nodes[at].count += count
	}
	for _, box := range boxes.nodes {
		data.Nodes = append(data.Nodes, [3]int{int(box.parent), box.value, box.count})
	}
	layout, err := template.New("flame graph").Parse(page)
	if err != nil {
		return err
	}
	return layout.Execute(w, data)
}
