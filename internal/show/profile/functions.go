package profile

import (
	"cmp"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// A Function is one by its name and file, whatever its lines.
type Function struct {
	// Language is "py" or "C". It is empty for a mark, such as that of frames that are not known.
	Language, Name, Place string
}

// ShortName drops the least telling parts of a long C++ or Rust name.
func (f Function) ShortName() string {
	const room = 60
	if f.Language != "C" {
		return f.Name
	}
	return known.ShortName(f.Name, room)
}

func (f function) exported() Function {
	return Function{map[string]string{pythonKind: "py", nativeKind: "C"}[f.kind], f.name, f.place}
}

// A Share is the samples in which a function was the innermost, and those in which it was anywhere on the stack.
type Share struct {
	Function
	Own, Total int
	// Example is of the commonest such stack, if the recording kept examples.
	Example *Example
}

// Shares has the greatest own time first.
func (p *Profile) Shares() []Share {
	var shares []Share
	var lastIn []int32
	var heaviest []int
	indexes := map[function]int{}
	count := func(f function, leaf int32) *Share {
		i, seen := indexes[f]
		if !seen {
			i = len(shares)
			indexes[f] = len(shares)
			shares = append(shares, Share{Function: f.exported()})
			lastIn = append(lastIn, 0)
			heaviest = append(heaviest, 0)
		}
		if samples := p.tree.nodes[leaf].count; lastIn[i] != leaf { // recursion counts once
			lastIn[i] = leaf
			shares[i].Total += samples
			if samples > heaviest[i] {
				heaviest[i] = samples
				shares[i].Example = p.examples[leaf]
			}
		}
		return &shares[i]
	}
	for leaf, stack := range p.tree.stacks {
		last := len(stack) - 1
		for _, index := range stack[:last] {
			if f := p.frames[index]; f.kind != labelKind {
				count(f.function, leaf)
			}
		}
		// A mark says little without the function that it is beneath.
		innermost := p.frames[stack[last]].function
		if innermost.kind == labelKind && last > 0 {
			innermost.place = "below " + p.frames[stack[last-1]].name
		}
		count(innermost, leaf).Own += p.tree.nodes[leaf].count
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Or(b.Own-a.Own, b.Total-a.Total) })
	return shares
}

// An Example is one sample, as it was read.
type Example struct {
	calls     []*Call
	addresses []report.Addr
}

// Thread gives it the shape that a dump has.
func (e *Example) Thread() *report.Thread {
	t := &report.Thread{}
	var marks []string
	for i, call := range e.calls {
		if call.Label != "" {
			marks = append(marks, call.Label)
		}
		for _, f := range call.Frames {
			if i < len(e.addresses) {
				f.CFA = e.addresses[i]
			}
			t.Frames = append(t.Frames, f)
		}
	}
	if len(marks) > 0 {
		t.Unsure = "this sample is marked " + view.Join(", ", slices.Compact(marks)...)
	}
	return t
}
