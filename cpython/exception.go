package cpython

import (
	"strings"

	"github.com/pystackx/pystackx/native"
)

// PendingException describes the exception that has been set on a thread but not
// yet handled, as in "KeyError: name". It is empty if there is none.
func (r *Runtime) PendingException(mem native.Memory, state ThreadState) string {
	v := r.view(mem)
	value := v.pointer(state.Addr, v.Thread.Exception)
	typ := v.optional(state.Addr, v.Thread.ExceptionType)
	if typ == 0 && value != 0 {
		typ = v.typeOf(value)
	}
	if typ == 0 {
		return ""
	}
	name := strings.TrimPrefix(v.typeName(typ), "exceptions.") // Python 2
	// Before 3.12 the value may still be the arguments from which the exception will be made.
	if v.isA(value, exceptionFlag) {
		value = v.pointer(value, v.Object.Size+wordSize) // args follows the header and dict
	}
	if v.isA(value, tupleFlag) && v.pointer(value, v.Object.Size) == 1 {
		value = v.pointer(value, v.Object.TupleItems)
	}
	if v.isText(value) && name != "" {
		return name + ": " + v.text(value)
	}
	return name
}
