package cpython

import (
	"iter"
	"slices"

	"github.com/pystackx/pystackx/native"
)

// instance writes an object as its class and attributes or, if it shows none, its address.
func (p *printer) instance(object native.Addr, class string) {
	attributes := p.attributes(object)
	if p.Version.Major == 2 && class == "instance" { // of a classic class: its class, then its dict
		const className = 2 * wordSize
		class = p.text(p.pointer(p.pointer(object, p.header()), p.header()+className))
		attributes = p.dict(p.pointer(object, p.header()+wordSize))
	}
	writerOf := func(name string, value native.Addr) func() {
		return func() {
			p.write(name, "=")
			p.value(value)
		}
	}
	parts := func(yield func(func()) bool) {
		for name, value := range p.slots(object) {
			if !yield(writerOf(name, value)) {
				return
			}
		}
		for name, value := range p.items(attributes) {
			if p.classOf(name) == "str" && !yield(func() { writerOf(p.text(name), value)() }) {
				return
			}
		}
	}
	for range parts {
		p.enclose(object, shortName(class)+"(", ")", parts)
		return
	}
	if p.err == nil {
		p.write("<", class, " object at ", object.String(), ">")
	}
}

// slots yields the bound attributes that an object's classes declare in __slots__.
func (v *view) slots(object native.Addr) iter.Seq2[string, native.Addr] {
	// struct PyMemberDef, and T_OBJECT_EX.
	const (
		memberSize   = 40
		memberType   = 8
		memberOffset = 16
		holdsObject  = 16
		longestName  = 200
		mostSlots    = 1 << 16
	)
	return func(yield func(string, native.Addr) bool) {
		for _, typ := range slices.Backward(slices.Collect(v.bases(v.typeOf(object)))) {
			members := v.pointer(typ, v.Type.Members)
			if members == 0 || v.pointer(typ, v.Type.Flags)&heapTypeFlag == 0 {
				continue
			}
			for member := members; v.pointer(member, 0) != 0; member += memberSize {
				if member == members+mostSlots*memberSize {
					v.err = errTooLarge
				}
				if v.int32(member, memberType) != holdsObject {
					continue
				}
				name, _ := native.ReadString(v.mem, v.pointer(member, 0), longestName)
				if value := v.pointer(object, int(v.pointer(member, memberOffset))); value != 0 && !yield(name, value) {
					return
				}
			}
		}
	}
}

// method returns the name of a callable and what it is bound to, if anything. It never fails.
func (v *view) method(object native.Addr) (name string, self native.Addr) {
	const longestName = 200
	defer v.clearError()
	nameInC := func(function native.Addr) string {
		text, _ := native.ReadString(v.mem, v.pointer(v.pointer(function, v.Builtin.CFunctionDefinition), 0), longestName)
		return text
	}
	switch shortName(v.classOf(object)) {
	case "builtin_function_or_method", "builtin_method":
		return nameInC(object), v.pointer(object, v.Builtin.CFunctionSelf)
	case "cython_function_or_method":
		return nameInC(object), 0
	case "method", "instancemethod":
		switch function := v.pointer(object, v.Builtin.MethodFunction); shortName(v.classOf(function)) {
		case "function":
			name = v.text(v.pointer(function, v.Builtin.FunctionName))
		case "cython_function_or_method":
			name = nameInC(function)
		}
		return name, v.pointer(object, v.Builtin.MethodSelf)
	case "function":
		return v.text(v.pointer(object, v.Builtin.FunctionName)), 0
	case "method_descriptor":
		return v.text(v.pointer(object, v.Builtin.DescriptorName)), 0
	}
	return "", 0
}
