// Package profile counts sampled stacks, and writes them for other tools and for people.
package profile

import "github.com/pystackx/pystackx/report"

// maxNodes bounds the distinct beginnings of stacks, and so the memory, whatever the target does.
const maxNodes = 1 << 19

// A Call is one level of a stack. Stacks are told apart by its address, so that it can be named later.
type Call struct {
	// Frames has more than one if calls were inlined.
	Frames []report.Frame
	// Label is for what is no frame: a process, a thread or a mark.
	Label string
	// Mapping is set for a C frame in a module.
	Mapping *Mapping
}

// A Mapping is where a module's code was, and from what file.
type Mapping struct {
	Path string
	// BuildID is in hex.
	BuildID            string
	Start, End, Offset uint64
}

// A Tally counts what became of the samples.
type Tally struct {
	Samples int
	// Lost could not be read. Cut lack some C frames, and Unknown some Python frames.
	Lost, Cut, Unknown int
}

// A Recording is a tree of calls, with a count where each stack ends.
type Recording struct {
	Tally
	// These marks stand for the frames that a sample lacks.
	CutShort, Gap, PythonUnknown *Call

	tree tree[*Call]
	// overflow ends a stack for whose further calls there is no room.
	overflow *Call
}

// NewRecording returns an empty one.
func NewRecording() *Recording {
	return &Recording{
		CutShort: &Call{Label: "[stack cut short]"}, Gap: &Call{Label: "[gap]"}, PythonUnknown: &Call{Label: "[Python unknown]"},
		overflow: &Call{Label: "[too many distinct stacks]"}, tree: newTree[*Call](),
	}
}

// Full reports whether new calls are no longer told apart.
func (r *Recording) Full() bool { return len(r.tree.nodes) >= maxNodes }

// A Stack is a place in a recording. The zero value is none.
type Stack struct {
	node         int32
	cut, unknown bool
}

// Stack finds or adds a stack, which is outermost first.
func (r *Recording) Stack(calls []*Call) (s Stack) {
	for _, call := range calls {
		s.cut, s.unknown = s.cut || call == r.CutShort || call == r.Gap, s.unknown || call == r.PythonUnknown
		if r.Full() && r.tree.children[edge[*Call]{s.node, call}] == 0 {
			s.node, s.cut = r.tree.child(s.node, r.overflow), true
			break
		}
		s.node = r.tree.child(s.node, call)
	}
	return s
}

// Count adds one sample.
func (r *Recording) Count(s Stack) {
	r.tree.nodes[s.node].count++
	r.Samples++
	if s.cut {
		r.Cut++
	}
	if s.unknown {
		r.Unknown++
	}
}

// A tree keeps each common beginning of its stacks once. Node 0 is its root.
type tree[T comparable] struct {
	nodes    []node[T]
	children map[edge[T]]int32
}

type edge[T comparable] struct {
	parent int32
	value  T
}

type node[T comparable] struct {
	edge[T]
	count int
}

func newTree[T comparable]() tree[T] { return tree[T]{make([]node[T], 1), map[edge[T]]int32{}} }

func (t *tree[T]) child(parent int32, value T) int32 {
	key := edge[T]{parent, value}
	index := t.children[key]
	if index == 0 {
		index = int32(len(t.nodes))
		t.children[key], t.nodes = index, append(t.nodes, node[T]{edge: key})
	}
	return index
}

// stacks yields those that have samples, innermost first. The slice is used again.
func (t *tree[T]) stacks(yield func(stack []T, count int) bool) {
	var stack []T
	for i, leaf := range t.nodes {
		if leaf.count == 0 {
			continue
		}
		stack = stack[:0]
		for at := int32(i); at != 0; at = t.nodes[at].parent {
			stack = append(stack, t.nodes[at].value)
		}
		if !yield(stack, leaf.count) {
			return
		}
	}
}
