package profile

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"slices"

	"github.com/pystackx/pystackx/internal/words"
)

//go:embed flamegraph.svg
var picture string

// A box's Left and Width are percentages.
type box struct {
	Kind, Text, Tip, Left, Width string
	Top                          int
}

// A flameGraph is what flamegraph.svg is filled with.
type flameGraph struct {
	Title, Summary string
	Height         int
	Boxes          []box
}

// writeSVG writes a flame graph that is whole as a picture, and zooms where scripts may run.
func writeSVG(p *Profile, w io.Writer) error {
	d := newDrawing(p)
	d.draw(0, 0, 0)
	// The template would escape the declaration.
	if _, err := io.WriteString(w, `<?xml version="1.0" encoding="UTF-8"?>`+"\n"); err != nil {
		return err
	}
	return fill(w, picture, d.graph)
}

// A drawing places a box for each node of a tree.
type drawing struct {
	frames []frame
	nodes  []node[int]
	// totals has the samples of each node with all that is beneath it.
	totals   []int
	children [][]int
	graph    flameGraph
}

func newDrawing(p *Profile) *drawing {
	frames, boxes := p.boxes(p.style.PySpy)
	d := &drawing{
		frames:   frames,
		nodes:    boxes.nodes,
		totals:   make([]int, len(boxes.nodes)),
		children: make([][]int, len(boxes.nodes)),
		graph:    flameGraph{Title: p.Title, Summary: p.Clock.Describe() + ". " + p.Summary},
	}
	for i, n := range slices.Backward(d.nodes) {
		d.totals[i] += n.count
		if i > 0 {
			d.totals[n.parent] += d.totals[i]
			d.children[n.parent] = append(d.children[n.parent], i)
		}
	}
	return d
}

func (d *drawing) percent(samples int) float64 {
	return 100 * float64(samples) / float64(max(d.totals[0], 1))
}

// draw adds a node's box, and then those beneath it, widest first. samplesBefore is how many lie to its left.
func (d *drawing) draw(at, samplesBefore, depth int) {
	const (
		headingHeight    = 52
		rowHeight        = 18
		narrowestPercent = 100.0 / 2400
		deepest          = 1000
	)
	f := d.frames[d.nodes[at].value]
	samples := d.totals[at]
	children := d.children[at]
	tip := fmt.Sprintf("%s (%s samples, %.2f%%)", f.label(), words.Commas(samples), d.percent(samples))
	f.name = f.exported().ShortName()
	if depth == deepest && len(children) > 0 {
		f = labelFrame("[deeper calls are not drawn]")
		children = nil
	}
	top := headingHeight + depth*rowHeight
	d.graph.Height = max(d.graph.Height, top+2*rowHeight)
	d.graph.Boxes = append(d.graph.Boxes, box{
		Kind:  f.kind,
		Text:  f.label(),
		Tip:   tip,
		Left:  fmt.Sprintf("%.4f", d.percent(samplesBefore)),
		Width: fmt.Sprintf("%.4f", d.percent(samples)),
		Top:   top,
	})
	slices.SortFunc(children, func(a, b int) int { return cmp.Or(d.totals[b]-d.totals[a], a-b) })
	for _, child := range children {
		if d.percent(d.totals[child]) >= narrowestPercent {
			d.draw(child, samplesBefore, depth+1)
		}
		samplesBefore += d.totals[child]
	}
}
