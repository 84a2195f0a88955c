package cpython

import (
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

const maxContainers = 1 << 25

// eachInRing walks a doubly linked ring, whose nodes begin with the next and the previous. Both may carry flags.
func (v *view) eachInRing(head native.Addr, limit int, visit func(node native.Addr)) {
	previous := head
	for node := v.stackValue(head, 0); node != head && v.err == nil; previous, node = node, v.stackValue(node, 0) {
		if limit--; limit < 0 {
			v.err = errTooLarge
		} else if v.stackValue(node, 1) != previous {
			v.failf("the interpreter's lists changed while they were being read")
		} else {
			visit(node)
		}
	}
}

// eachContainer visits the objects that the garbage collector tracks. The heads of its
// generations move even between patch releases, so they are known by being part of a ring.
func (v *view) eachContainer(r *Runtime, interpreter native.Addr, limit int, visit func(object native.Addr)) {
	const searched = 320
	var near native.Addr
	switch {
	case v.Version.FreeThreaded:
		v.failf("a free-threaded interpreter has no list of its objects, so greenlets cannot be found")
	case v.Interpreter.Collecting != offsets.Absent:
		near = interpreter.Add(v.Interpreter.Collecting - searched)
	case v.Runtime.Collecting != offsets.Absent:
		near = r.state.Add(v.Runtime.Collecting - searched)
	default:
		youngest, _ := r.variable("_PyGC_generation0")
		near = v.pointer(youngest, 0)
	}
	v.reads = 8 * maxContainers
	for head := near &^ (wordSize - 1); head < near+searched && v.err == nil; head += wordSize {
		first, last := v.stackValue(head, 0), v.stackValue(head, 1)
		isRing := first != head && v.stackValue(first, 1) == head && v.stackValue(last, 0) == head
		if !v.clearError() || !isRing {
			continue
		}
		// Before 3.8 a node has a third word, and in some patch releases a fourth.
		for _, size := range []int{2 * wordSize, 3 * wordSize, 4 * wordSize} {
			if v.classOf(first.Add(size)) != "" {
				v.eachInRing(head, limit, func(node native.Addr) { visit(node.Add(size)) })
				break
			}
		}
	}
}
