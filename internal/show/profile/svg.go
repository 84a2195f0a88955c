package profile

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"slices"

	"github.com/pystackx/pystackx/internal/show/view"
)

//go:embed flamegraph.svg
var picture string

// A box's Left and Width are percentages.
type box struct {
	Kind, Text, Tip, Left, Width string
	Top                          int
}

// writeSVG writes a flame graph that is whole as a picture, and zooms where scripts may run.
func writeSVG(p *Profile, w io.Writer) error {
	const top, rowHeight, narrowest, deepest = 52, 18, 1.0 / 2400, 1000
	frames, boxes := p.boxes(p.style.PySpy)
	totals := make([]int, len(boxes.nodes))
	children := make([][]int, len(boxes.nodes))
	for i, n := range slices.Backward(boxes.nodes) {
		totals[i] += n.count
		if i > 0 {
			totals[n.parent] += totals[i]
			children[n.parent] = append(children[n.parent], i)
		}
	}
	data := struct {
		Title, Summary string
		Height         int
		Boxes          []box
	}{Title: p.Title, Summary: p.Clock.Describe() + ". " + p.Summary}
	all := float64(max(totals[0], 1))
	percent := func(samples int) string { return fmt.Sprintf("%.4f", 100*float64(samples)/all) }
	var draw func(at, before, depth int)
	draw = func(at, before, depth int) {
		f := frames[boxes.nodes[at].value]
		tip := fmt.Sprintf("%s (%s samples, %.2f%%)", f.label(), view.Commas(totals[at]), 100*float64(totals[at])/all)
		f.name = f.exported().ShortName()
		if depth == deepest && len(children[at]) > 0 {
			f = labelFrame("[deeper calls are not drawn]")
		}
		data.Boxes = append(data.Boxes, box{f.kind, f.label(), tip, percent(before), percent(totals[at]), top + depth*rowHeight})
		data.Height = max(data.Height, top+(depth+2)*rowHeight)
		slices.SortFunc(children[at], func(a, b int) int { return cmp.Or(totals[b]-totals[a], a-b) })
		for _, child := range children[at] {
			if depth < deepest && float64(totals[child])/all >= narrowest {
				draw(child, before, depth+1)
			}
			before += totals[child]
		}
	}
	draw(0, 0, 0)
	// The template would escape this.
	if _, err := io.WriteString(w, `<?xml version="1.0" encoding="UTF-8"?>`+"\n"); err != nil {
		return err
	}
	return fill(w, picture, data)
}
