package cpython

import (
	"bytes"
	"sync"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

const (
	maxLineTable = 16 << 20
	// maxCodeBytes bounds the names and line tables that are read for one stack.
	maxCodeBytes = 64 << 20
)

// Code is what a backtrace needs of a code object.
type Code struct {
	Name, File string
	// Qualname is empty before 3.11.
	Qualname  string
	FirstLine int

	addr           native.Addr
	identity       codeIdentity
	size           int // of the bytecode; before 3.11 it is read only by [Reader.Bytecode]
	firstTraceable int
	checked        int // the last round in which [Reader.Unchanged] checked it

	lineFormat lineFormat
	table      []byte
	decodeOnce sync.Once
	lines      lineStarts
}

// codeIdentity tells a code object from an earlier one at its address.
type codeIdentity struct {
	name, qualname, file, lines native.Addr
	// bytecode is the object that holds the instructions, before 3.11.
	bytecode  native.Addr
	firstLine int
}

// An inheritedCode is a key that is equal for a code object and for its copy in a fork, which has the same addresses.
type inheritedCode struct {
	addr              native.Addr
	identity          codeIdentity
	name, file, table string
}

func (c *Code) inherited() inheritedCode {
	return inheritedCode{c.addr, c.identity, c.Name, c.File, string(c.table)}
}

// line decodes the table on first use, when the target is running again.
func (c *Code) line(offset int) int {
	if offset < 0 {
		return c.FirstLine
	}
	c.decodeOnce.Do(func() { c.lines = decodeLines(c.lineFormat, c.table, c.FirstLine) })
	return c.lines.at(offset)
}

func (r *Reader) code(v *view, addr native.Addr) *Code {
	known := r.current
	if r.Share {
		known = r.shared
	}
	if code := known[addr]; code != nil {
		return code
	}
	if !r.isCode(v, addr) {
		v.failf("the object at %v is not a code object", addr)
	}
	code := v.readCode(addr, v.codeIdentity(addr))
	r.spent += len(code.table) + len(code.Name) + len(code.Qualname) + len(code.File)
	if r.spent > maxCodeBytes {
		v.failf("the code objects hold more than %d MB", maxCodeBytes>>20)
	}
	if v.err != nil {
		return nil
	}
	known[addr] = code
	return code
}

func (v *view) codeIdentity(addr native.Addr) codeIdentity {
	return codeIdentity{
		name: v.pointer(addr, v.Code.Name), qualname: v.optional(addr, v.Code.Qualname), file: v.pointer(addr, v.Code.File),
		lines: v.pointer(addr, v.Code.Lines), firstLine: v.int32(addr, v.Code.FirstLine),
		bytecode: v.optional(addr, v.Code.Bytecode),
	}
}

// Replaced ends a round of sharing. It returns the shared code objects that
// have been freed or replaced since they were read; a chain that has one must be read again.
func (r *Reader) Replaced(mem native.Memory) map[*Code]bool {
	replaced := map[*Code]bool{}
	for _, code := range r.shared {
		if !r.isUnchanged(r.runtime.view(mem), code) {
			replaced[code] = true
		}
	}
	clear(r.shared)
	return replaced
}

// Unchanged is for sharing that goes on and on. It reports whether the shared code
// objects in some chains are still what they were, and forgets those that are not.
func (r *Reader) Unchanged(mem native.Memory, chains []Chain) bool {
	unchanged := true
	v := r.runtime.view(mem)
	r.round++
	for _, chain := range chains {
		for i := range chain.Frames {
			code := chain.Frames[i].Code
			if code.checked == r.round || r.shared[code.addr] != code {
				continue
			}
			code.checked = r.round
			if !r.isUnchanged(v, code) {
				unchanged = false
				delete(r.shared, code.addr)
				v.clearError()
			}
		}
	}
	if len(r.shared) > maxShared {
		clear(r.shared)
	}
	return unchanged
}

// isUnchanged compares contents, since a new code object and its strings often get the very addresses of the old.
func (r *Reader) isUnchanged(v *view, code *Code) bool {
	const compared = 2048
	id := code.identity
	if !r.isCode(v, code.addr) || v.codeIdentity(code.addr) != id {
		return false
	}
	if v.text(id.name) != code.Name || v.text(id.file) != code.File {
		return false
	}
	hasOwnQualname := id.qualname != 0 && id.qualname != id.name
	if hasOwnQualname && v.text(id.qualname) != code.Qualname {
		return false
	}
	if int(v.pointer(id.lines, v.Object.Size)) != len(code.table) {
		return false
	}
	table := code.table[:min(len(code.table), compared)]
	return bytes.Equal(v.bytes(id.lines.Add(v.Object.BytesData), len(table)), table)
}

func (r *Reader) isCode(v *view, addr native.Addr) bool {
	typ := v.typeOf(addr)
	if typ != r.codeType && v.err == nil {
		name := v.typeName(typ)
		// A core without the interpreter's file lacks the names of its types, but has the types.
		lacksNames := !v.clearError() && r.codeType == 0
		if name == "code" || lacksNames && r.runtime.Module.Variables().Contains(typ) {
			r.codeType = typ
		}
	}
	return typ == r.codeType && typ != 0
}

func (v *view) readCode(addr native.Addr, identity codeIdentity) *Code {
	code := &Code{
		Name: v.text(identity.name), File: v.text(identity.file), FirstLine: identity.firstLine,
		addr: addr, identity: identity, lineFormat: v.traits.lineFormat,
	}
	code.table = v.bytesOf(identity.lines, maxLineTable)
	if v.Code.Instructions != offsets.Absent {
		code.Qualname = v.text(identity.qualname)
		code.size = 2 * v.count(addr, v.Object.Size, absurdLength)
		code.firstTraceable = 2 * v.int32(addr, v.Code.FirstTraceable)
	}
	return code
}
