package cpython

import (
	"iter"

	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

// maxLookup is how many entries are searched for a name.
const maxLookup = 1 << 20

// A table is where a dict's keys and values lie. They are apart in a split dict.
type table struct {
	keys, values           native.Addr
	keyStride, valueStride int
	count                  int
	// used is how many entries are live, if that is known and keys and values lie together.
	used int
	// split is set if the order of insertion is kept beside the values, as from 3.11.
	split bool
}

// items yields a dict's keys and values, in the order of iteration.
func (v *view) items(t table) iter.Seq2[native.Addr, native.Addr] {
	if t.used > 0 {
		return v.combinedItems(t)
	}
	return v.splitItems(t)
}

// combinedItems reads whole runs of entries, in each of which a key lies just before its value.
func (v *view) combinedItems(t table) iter.Seq2[native.Addr, native.Addr] {
	// An entry ends with its value. It begins with a hash, if it has one.
	valueAt := t.keyStride - wordSize
	keyAt := valueAt - wordSize
	entries := hashTable{
		entries: t.keys.Add(-keyAt),
		stride:  t.keyStride,
		count:   t.count,
		used:    t.used,
		isLive:  func(entry []byte) bool { return wordAt(entry, keyAt) != 0 && wordAt(entry, valueAt) != 0 },
	}
	return func(yield func(key, value native.Addr) bool) {
		for entry := range v.liveEntries(entries) {
			if !yield(wordAt(entry, keyAt), wordAt(entry, valueAt)) {
				return
			}
		}
	}
}

func (v *view) splitItems(t table) iter.Seq2[native.Addr, native.Addr] {
	return func(yield func(key, value native.Addr) bool) {
		order := v.insertionOrder(t)
		for n := 0; n < t.count && v.err == nil; n++ {
			i := n
			if t.split {
				if n == len(order) {
					return
				}
				i = order[n]
			}
			key := v.pointer(t.keys, i*t.keyStride)
			value := v.pointer(t.values, i*t.valueStride)
			if key != 0 && value != 0 && !yield(key, value) {
				return
			}
		}
	}
}

func (v *view) insertionOrder(t table) (order []int) {
	if !t.split {
		return nil
	}
	size := t.values - 2
	first := t.values - 3
	step := -1
	if v.traits.inlineValues {
		header := t.values.Add(-v.DictKeys.Values)
		size = header + 1
		first = t.values.Add(wordSize * v.uint8(header, 0))
		step = 1
	}
	for n := range v.uint8(size, 0) {
		order = append(order, v.uint8(first, n*step))
	}
	return order
}

// lookup returns the value of a str key, or 0.
func (v *view) lookup(t table, name string) native.Addr {
	// Instances of one class share their keys.
	if found := v.lastFound[name]; found.keys == t.keys && found.index < t.count {
		return v.pointer(t.values, found.index*t.valueStride)
	}
	index := v.search(t, name)
	if index < 0 {
		return 0
	}
	if v.lastFound == nil {
		v.lastFound = map[string]position{}
	}
	v.lastFound[name] = position{t.keys, index}
	return v.pointer(t.values, index*t.valueStride)
}

// search returns the index of a str key, or -1. Each key costs a read, so it first looks where another process had the key.
func (v *view) search(t table, name string) int {
	type likeTable struct {
		name  string
		count int
	}
	isAt := func(i int) bool {
		key := v.pointer(t.keys, i*t.keyStride)
		return key != 0 && v.textIs(key, name)
	}
	if i, found := work.Recall[int](v.memo, likeTable{name, t.count}); found && isAt(i) {
		return i
	}
	for i := 0; i < t.count && v.err == nil; i++ {
		if i == maxLookup {
			v.err = errTooLarge
		}
		if isAt(i) {
			work.Keep(v.memo, likeTable{name, t.count}, i)
			return i
		}
	}
	return -1
}

// A position is an index in the keys at an address.
type position struct {
	keys  native.Addr
	index int
}

// dict returns an empty table for what is not a dict.
func (v *view) dict(object native.Addr) table {
	if !v.isA(object, dictFlag) {
		return table{}
	}
	var t table
	used := v.header() // ma_used
	if v.Dict.Table != offsets.Absent {
		t = hashedEntries(v.pointer(object, v.Dict.Table), v.count(object, v.Dict.Mask, absurdLength)+1)
		used = v.Dict.Mask - wordSize
	} else {
		values := v.pointer(object, v.Dict.Values)
		t = v.keysAndValues(v.pointer(object, v.Dict.Keys), values)
		if values != 0 {
			return t
		}
	}
	t.used = v.count(object, used, absurdLength)
	if t.used == 0 {
		return table{}
	}
	return t
}

// hashedEntries are triples of hash, key and value.
func hashedEntries(entries native.Addr, count int) table {
	const stride = 3 * wordSize
	return table{keys: entries + wordSize, values: entries + 2*wordSize, keyStride: stride, valueStride: stride, count: count}
}

func (v *view) keysAndValues(keys, splitValues native.Addr) table {
	entries := keys.Add(v.DictKeys.Indices + v.indexBytes(keys))
	t := hashedEntries(entries, v.count(keys, v.DictKeys.Count, absurdLength))
	if v.DictKeys.Kind != offsets.Absent && v.uint8(keys, v.DictKeys.Kind) != 0 {
		// All keys are str, which hold their own hash, so an entry is only a key and a value.
		t.keys = entries
		t.values = entries + wordSize
		t.keyStride = 2 * wordSize
		t.valueStride = 2 * wordSize
	}
	if splitValues != 0 {
		t.values = splitValues.Add(v.DictKeys.Values)
		t.valueStride = wordSize
		t.split = v.traits.managedDicts
		if v.traits.inlineValues {
			t.count = min(t.count, v.uint8(splitValues, 0)) // its capacity
		}
	}
	return t
}

func (v *view) indexBytes(keys native.Addr) int {
	if v.DictKeys.Log2IndexBytes != offsets.Absent {
		return 1 << min(v.uint8(keys, v.DictKeys.Log2IndexBytes), 32)
	}
	switch slots := v.count(keys, v.DictKeys.Size, absurdLength); {
	case slots <= 0xff:
		return slots
	case slots <= 0xffff:
		return 2 * slots
	default:
		return 4 * slots
	}
}

// attributes returns an object's __dict__, which from 3.11 often exists only as an array of values.
func (v *view) attributes(object native.Addr) table {
	if object == 0 {
		return table{}
	}
	typ := v.typeOf(object)
	flags := v.pointer(typ, v.Type.Flags)
	if !v.traits.managedDicts || flags&managedDictFlag == 0 {
		if offset := int(v.pointer(typ, v.Type.DictOffset)); offset > 0 {
			return v.dict(v.pointer(object, offset))
		}
		return table{}
	}
	dict := v.pointer(object, v.Instance.Dict)
	values := v.optional(object, v.Instance.Values)
	switch {
	case dict&1 == 1: // 3.12 keeps either in one tagged word
		values = dict + 1
	case dict == 0 && v.traits.inlineValues && flags&inlineValuesFlag != 0:
		values = object + v.pointer(typ, v.Type.BasicSize)
	}
	if values == 0 {
		return v.dict(dict)
	}
	return v.keysAndValues(v.pointer(typ, v.Type.CachedKeys), values)
}

// attribute returns the first of some attributes that an object has, or 0. The standard library renames its own now and then.
func (v *view) attribute(object native.Addr, names ...string) native.Addr {
	attributes := v.attributes(object)
	for _, name := range names {
		if value := v.lookup(attributes, name); value != 0 {
			return value
		}
	}
	return 0
}

// module returns what sys.modules has under a name, or 0.
func (v *view) module(interpreter native.Addr, name string) native.Addr {
	return v.lookup(v.dict(v.pointer(interpreter, v.Interpreter.Modules)), name)
}
