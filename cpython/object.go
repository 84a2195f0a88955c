package cpython

import (
	"iter"
	"strings"

	"github.com/pystackx/pystackx/native"
)

// objectView is a view for looking at many objects, which have few types between them.
func (r *Runtime) objectView(mem native.Memory) *view {
	v := r.view(mem)
	v.typeNames = map[native.Addr]string{}
	v.lineages = map[native.Addr][]namedType{}
	v.variableLists = map[*Code][]variable{}
	return v
}

// header is the size of PyObject, and so where an object's own fields begin.
func (v *view) header() int { return v.Object.Size }

// classOf returns the class name of what a word points to, or nothing if that is no object. It never fails.
func (v *view) classOf(word native.Addr) string {
	if v.err != nil || !mayBeObject(word) {
		return ""
	}
	typ := v.typeOf(word)
	name, known := v.typeNames[typ]
	if !known && typ >= lowestAddress && v.isA(typ, typeFlag) {
		name = v.typeName(typ)
	}
	v.clearError()
	return name
}

const (
	lowestAddress  = 1 << 16
	highestAddress = 1 << 56
)

func mayBeObject(word native.Addr) bool {
	return word >= lowestAddress && word < highestAddress && word%wordSize == 0
}

// bases yields a type and those that it takes its layout from.
func (v *view) bases(typ native.Addr) iter.Seq[native.Addr] {
	const deepestHierarchy = 64
	return func(yield func(native.Addr) bool) {
		for range deepestHierarchy {
			if typ == 0 || !yield(typ) {
				return
			}
			typ = v.pointer(typ, v.Type.Base)
		}
	}
}

type namedType struct {
	addr native.Addr
	name string
}

// lineageOf returns the bases of an object's type, with their names.
func (v *view) lineageOf(object native.Addr) []namedType {
	typ := v.typeOf(object)
	lineage, known := v.lineages[typ]
	if known {
		return lineage
	}
	for base := range v.bases(typ) {
		lineage = append(lineage, namedType{base, v.typeName(base)})
	}
	if v.err == nil && v.lineages != nil {
		v.lineages[typ] = lineage
	}
	return lineage
}

// baseNamed returns the type of that name which an object is an instance of, or 0.
func (v *view) baseNamed(object native.Addr, name string) native.Addr {
	for _, base := range v.lineageOf(object) {
		if base.name == name {
			v.clearError() // the names of the bases beyond it may be missing from a core
			return base.addr
		}
	}
	return 0
}

// fields yields the words of an instance that a type has laid out.
func (v *view) fields(object, typ native.Addr) iter.Seq2[int, native.Addr] {
	const largestObject = 1024
	return func(yield func(int, native.Addr) bool) {
		size := int(min(v.pointer(typ, v.Type.BasicSize), largestObject))
		for at := v.header(); at < size; at += wordSize {
			if !yield(at, v.pointer(object, at)) {
				return
			}
		}
	}
}

func shortName(typeName string) string { return typeName[strings.LastIndexByte(typeName, '.')+1:] }

// elements yields what is in a tuple, list or set, in the order of iteration.
func (v *view) elements(object native.Addr) iter.Seq[native.Addr] {
	return func(yield func(native.Addr) bool) {
		var items native.Addr
		switch {
		case object == 0:
			return
		case v.isA(object, tupleFlag):
			items = object.Add(v.Object.TupleItems)
		case v.isA(object, listFlag):
			items = v.pointer(object, v.Builtin.ListItems)
		case v.baseNamed(object, "set") != 0 || v.baseNamed(object, "frozenset") != 0:
			v.setMembers(object, yield)
			return
		default:
			return
		}
		for i := range v.count(object, v.Object.Size, absurdLength) {
			if item := v.pointer(items, i*wordSize); v.err != nil || !yield(item) {
				return
			}
		}
	}
}

func (v *view) setMembers(set native.Addr, yield func(native.Addr) bool) {
	const entrySize = 2 * wordSize
	// A removed member leaves a marker: in Python 3 the hash -1, and before that a string.
	var marker native.Addr
	isLive := func(entry []byte) bool {
		key := wordAt(entry, v.Builtin.SetKey)
		if v.Version.Major == 3 {
			return key != 0 && int64(wordAt(entry, wordSize)) != -1
		}
		if key == 0 || key == marker {
			return false
		}
		if v.classOf(key) == "str" && v.textIs(key, "<dummy key>") {
			marker = key
		}
		return key != marker
	}
	t := hashTable{
		entries: v.pointer(set, v.Builtin.SetTable), stride: entrySize, isLive: isLive,
		count: v.count(set, v.Builtin.SetMask, absurdLength) + 1, used: v.count(set, v.Builtin.SetMask-wordSize, absurdLength),
	}
	for entry := range v.liveEntries(t) {
		if !yield(wordAt(entry, v.Builtin.SetKey)) {
			return
		}
	}
}

func (v *view) bytesOf(object native.Addr, limit int) []byte {
	if !v.isA(object, bytesFlag) {
		v.failf("the object at %v is not a bytes object", object)
	}
	return v.bytes(object.Add(v.Object.BytesData), v.count(object, v.Object.Size, limit))
}
