package cpython

import (
	"errors"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

const maxContainers = 1 << 25

// eachInRing walks a doubly linked ring, whose nodes begin with the next and the previous. Both may carry flags.
func (v *view) eachInRing(head native.Addr, limit int, visit func(node native.Addr)) {
	previous := head
	for node := v.stackValue(head, 0); node != head && v.err == nil; node = v.stackValue(node, 0) {
		limit--
		switch {
		case limit < 0:
			v.err = errTooLarge
		case v.stackValue(node, 1) != previous:
			v.failf("the interpreter's lists changed while they were being read")
		default:
			visit(node)
		}
		previous = node
	}
}

// eachContainer visits the objects that the garbage collector tracks, some more than once. The heads of its
// generations move even between patch releases, so they are known by being part of a ring.
func (w *taskWalker) eachContainer(interpreter native.Addr, visit func(object native.Addr)) {
	const searched = 320
	var near native.Addr
	switch r := w.reader.runtime; {
	case w.Version.FreeThreaded:
		w.failf("a free-threaded interpreter has no list of its objects, so greenlets cannot be found")
	case w.Interpreter.Collecting != offsets.Absent:
		near = interpreter.Add(w.Interpreter.Collecting - searched)
	case w.Runtime.Collecting != offsets.Absent:
		near = r.state.Add(w.Runtime.Collecting - searched)
	default:
		youngest, _ := r.variable("_PyGC_generation0")
		near = w.pointer(youngest, 0)
	}
	w.reads = 8 * maxContainers
	// The youngest comes first, so what a collection moves meanwhile is met later.
	for head := near &^ (wordSize - 1); head < near+searched && w.err == nil; head += wordSize {
		w.eachInGeneration(head, visit)
	}
}

// eachInGeneration does nothing if head is not the head of a generation. The youngest generation of a busy program
// changes all the time, so each generation is tried by itself, and a broken generation does not cost the others.
func (w *taskWalker) eachInGeneration(head native.Addr, visit func(object native.Addr)) {
	const tries = 4
	var broken error
	for range tries {
		first := w.stackValue(head, 0)
		last := w.stackValue(head, 1)
		mayBeRing := first != head && mayBeObject(first) && mayBeObject(last)
		if !w.clearError() || !mayBeRing {
			return
		}
		if size := w.nodeSize(head, first); size > 0 {
			w.eachInRing(head, w.mostContainers, func(node native.Addr) { visit(node.Add(size)) })
			broken = w.err
			if broken == nil || errors.Is(broken, errTooLarge) {
				return
			}
		}
		w.clearError()
		w.forget()
	}
	if broken != nil {
		w.notef("some tasks may be missing: %w", broken)
	}
}

// nodeSize returns how far an object lies behind its node, or 0 if first does not begin a ring of objects.
func (v *view) nodeSize(head, first native.Addr) int {
	if v.stackValue(first, 1) != head {
		return 0
	}
	// Before 3.8 a node has a third word, and in some patch releases a fourth.
	for _, size := range []int{2 * wordSize, 3 * wordSize, 4 * wordSize} {
		if v.classOf(first.Add(size)) != "" {
			return size
		}
	}
	return 0
}
