package profile

import (
	"cmp"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// A Function is known by its name and its file, whatever the line.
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
	exported := Function{Name: f.name, Place: f.place}
	switch f.kind {
	case pythonKind:
		exported.Language = "py"
	case nativeKind:
		exported.Language = "C"
	}
	return exported
}

// A Share is the samples in which a function was the innermost, and those in which it was anywhere on the stack.
type Share struct {
	Function
	Own, Total int
	// Example is of the commonest such stack, if the recording kept examples.
	Example   *Example
	inProject bool
}

// Shares has the greatest own time first.
func (p *Profile) Shares() []Share {
	counter := shareCounter{profile: p, byFunction: map[function]*shareCount{}}
	for leaf, stack := range p.tree.stacks {
		last := len(stack) - 1
		for _, index := range stack[:last] {
			if f := p.frames[index]; f.kind != labelKind {
				counter.addToTotal(f.function, leaf)
			}
		}
		// A mark says little without the function that it is beneath.
		innermost := p.frames[stack[last]].function
		if innermost.kind == labelKind && last > 0 {
			innermost.place = "below " + p.frames[stack[last-1]].name
		}
		share := counter.addToTotal(innermost, leaf)
		share.Own += p.tree.nodes[leaf].count
	}
	shares := make([]Share, len(counter.inOrder))
	for i, count := range counter.inOrder {
		shares[i] = count.Share
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Or(b.Own-a.Own, b.Total-a.Total) })
	return shares
}

type shareCounter struct {
	profile    *Profile
	byFunction map[function]*shareCount
	inOrder    []*shareCount
}

// A shareCount is a share that is still being counted.
type shareCount struct {
	Share
	// lastLeaf is the last stack that was added, so that a recursive function counts once in each.
	lastLeaf         int32
	samplesOfExample int
}

func (c *shareCounter) addToTotal(f function, leaf int32) *shareCount {
	count := c.byFunction[f]
	if count == nil {
		count = &shareCount{Share: Share{Function: f.exported(), inProject: f.inProject}}
		c.byFunction[f] = count
		c.inOrder = append(c.inOrder, count)
	}
	if count.lastLeaf == leaf {
		return count
	}
	count.lastLeaf = leaf
	samples := c.profile.tree.nodes[leaf].count
	count.Total += samples
	if samples > count.samplesOfExample {
		count.samplesOfExample = samples
		count.Example = c.profile.examples[leaf]
	}
	return count
}

// An Example is one sample, as it was read.
type Example struct {
	calls     []*Call
	addresses []report.Addr
}

// Stack gives the sample's frames, to be shown as a dump's are.
func (e *Example) Stack() (stack view.Stack) {
	var marks []string
	for i, call := range e.calls {
		if call.Label != "" {
			marks = append(marks, call.Label)
		}
		for _, f := range call.Frames {
			if i < len(e.addresses) {
				f.CFA = e.addresses[i]
			}
			stack.Frames = append(stack.Frames, f)
		}
	}
	if len(marks) > 0 {
		stack.Unsure = "this sample is marked " + words.Join(", ", slices.Compact(marks)...)
	}
	return stack
}
