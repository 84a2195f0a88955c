package cpython

import (
	"fmt"

	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

const (
	wordSize = 8
	maxReads = 32 << 20
)

// Bits of tp_flags.
const (
	inlineValuesFlag = 1 << 2 // from 3.13
	managedDictFlag  = 1 << 4 // from 3.11
	heapTypeFlag     = 1 << 9
	python2IntFlag   = 1 << 23
	longFlag         = 1 << 24
	listFlag         = 1 << 25
	tupleFlag        = 1 << 26
	bytesFlag        = 1 << 27
	strFlag          = 1 << 28
	dictFlag         = 1 << 29
	exceptionFlag    = 1 << 30
	typeFlag         = 1 << 31
)

// A view reads fields from memory. After the first failure every read gives
// zero, so that a whole structure is read before err is checked.
type view struct {
	*offsets.Layout
	traits *traits
	mem    native.Memory
	binary *native.Module
	memo   *work.Memo
	err    error
	// reads is how many more reads are allowed. It bounds loops within loops, whose own limits multiply.
	reads int
	// scan is how many more bytes of hash tables may be searched.
	scan int
	// lastFound has where each name was last found in a dict.
	lastFound map[string]position
	// The rest is nil except in an objectView.
	typeNames     map[native.Addr]string
	lineages      map[native.Addr][]namedType
	variableLists map[*Code][]variable
}

func (r *Runtime) view(mem native.Memory) *view {
	return &view{Layout: r.layout, traits: &r.traits, mem: mem, binary: r.Module, memo: r.memo, reads: maxReads, scan: maxScan}
}

func (v *view) failf(format string, args ...any) {
	if v.err == nil {
		v.err = fmt.Errorf(format, args...)
	}
}

// clearError clears the error, for a failure that costs only one value. It reports whether all was well.
func (v *view) clearError() bool {
	ok := v.err == nil
	v.err = nil
	return ok
}

func (v *view) pointer(base native.Addr, offset int) native.Addr {
	v.reads--
	if v.reads < 0 && v.err == nil {
		v.err = errTooLarge
	}
	if v.err != nil {
		return 0
	}
	var value native.Addr
	value, v.err = native.ReadPointer(v.mem, base.Add(offset))
	if v.err != nil {
		return 0
	}
	return value
}

// optional is pointer for a field that not every version has.
func (v *view) optional(base native.Addr, offset int) native.Addr {
	if offset == offsets.Absent {
		return 0
	}
	return v.pointer(base, offset)
}

// narrow reads the aligned word around a smaller field, which cannot reach into another page.
func (v *view) narrow(base native.Addr, offset int) native.Addr {
	addr := base.Add(offset)
	return v.pointer(addr&^(wordSize-1), 0) >> (addr % wordSize * 8)
}

func (v *view) int32(base native.Addr, offset int) int { return int(int32(v.narrow(base, offset))) }
func (v *view) uint8(base native.Addr, offset int) int { return int(uint8(v.narrow(base, offset))) }

// count reads a length, which must not be above limit.
func (v *view) count(base native.Addr, offset, limit int) int {
	n := v.pointer(base, offset)
	if n > native.Addr(limit) {
		v.failf("the object at %v has a length of %d, and the limit is %d", base, int64(n), limit)
		return 0
	}
	return int(n)
}

func (v *view) bytes(addr native.Addr, size int) []byte {
	if v.err != nil {
		return nil
	}
	data := make([]byte, size)
	v.err = v.mem.Read(addr, data)
	if v.err != nil {
		return nil
	}
	return data
}

func (v *view) typeOf(object native.Addr) native.Addr { return v.pointer(object, v.Object.Type) }

func (v *view) isA(object native.Addr, flag native.Addr) bool {
	return object != 0 && v.pointer(v.typeOf(object), v.Type.Flags)&flag != 0
}

func (v *view) typeName(typ native.Addr) string {
	const longestName = 200
	if name, known := v.typeNames[typ]; known {
		return name
	}
	text := v.pointer(typ, v.Type.Name)
	name, ok := native.ReadString(v.mem, text, longestName)
	if !ok && v.err == nil {
		v.err = native.UnreadableError{Addr: text}
	}
	if v.err == nil && v.typeNames != nil {
		v.typeNames[typ] = name
	}
	return name
}

const (
	digitBits = 30
	digitSize = 4
)

// digitsOf returns the size and sign of an int, or of a long in Python 2.
func (v *view) digitsOf(object native.Addr) (count int, negative bool) {
	size := int64(v.pointer(object, v.Object.LongDigits-wordSize))
	if v.traits.taggedIntSize {
		const (
			signMask = 3
			minus    = 2
		)
		return int(uint64(size) >> 3), size&signMask == minus
	}
	return int(uint64(max(size, -size)) % (1 << 61)), size < 0
}

// integer reads an int of up to 64 bits that is not negative.
func (v *view) integer(object native.Addr) (value uint64, ok bool) {
	if v.Version.Major == 2 && v.isA(object, python2IntFlag) {
		return uint64(v.pointer(object, v.Object.Size)), v.err == nil
	}
	if !v.isA(object, longFlag) {
		return 0, false
	}
	digits, negative := v.digitsOf(object)
	if negative || digits > 3 {
		return 0, false
	}
	for i := range digits {
		value |= uint64(v.int32(object, v.Object.LongDigits+i*digitSize)) << (i * digitBits)
	}
	return value, v.err == nil
}
