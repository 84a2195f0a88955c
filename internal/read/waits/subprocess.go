package waits

import (
	"cmp"
	"slices"
)

// exitedChildOf finds a call of communicate on a stack. pid is that call's child if the child has exited, or else 0.
func (r *reader) exitedChildOf(each *waiter) (pid int, communicates bool) {
	for i := range slices.Backward(each.frames) {
		frame := &each.frames[i]
		if !r.functionOf(each, frame).Communicates {
			continue
		}
		id := int(r.number(frame, "self.pid"))
		if id <= 0 {
			return 0, true
		}
		child := r.Descriptors.Child(id)
		if r.Descriptors.Describe(child).PID != 0 {
			return 0, true
		}
		return cmp.Or(child, id), true
	}
	return 0, false
}
