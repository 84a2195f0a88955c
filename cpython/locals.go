package cpython

import (
	"slices"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

const maxVariables = 1 << 12

// A variable is a slot of a frame that has a name.
type variable struct {
	name           string
	slot           int
	argument, cell bool
}

// variables lists a function's arguments in the order of its signature, then the rest.
func (v *view) variables(code *Code) []variable {
	const takesMore, takesKeywords = 0x04, 0x08 // in co_flags
	const cellOrFree = 0x40 | 0x80              // in co_localspluskinds
	var all []variable
	slots := 0
	appendNames := func(field int, cells bool) {
		for name := range v.elements(v.pointer(code.addr, field)) {
			if slots++; slots > maxVariables {
				return
			}
			next := variable{name: v.text(name), slot: slots - 1, cell: cells}
			// Before 3.11 an argument that a closure uses has two slots, and lives in the second.
			if at := slices.IndexFunc(all, func(other variable) bool { return cells && other.name == next.name }); at >= 0 {
				all[at] = next
			} else {
				all = append(all, next)
			}
		}
	}
	if appendNames(v.Code.LocalNames, false); v.Code.LocalKinds == offsets.Absent {
		appendNames(v.Code.CellNames, true)
		appendNames(v.Code.FreeNames, true)
	} else {
		for i, kind := range v.bytesOf(v.pointer(code.addr, v.Code.LocalKinds), maxLineTable) {
			if i < len(all) {
				all[i].cell = kind&cellOrFree != 0
			}
		}
	}
	flags, positional := v.int32(code.addr, v.Code.Flags), max(v.int32(code.addr, v.Code.ArgCount), 0)
	named := positional
	if v.Code.KeywordCount != offsets.Absent {
		named += max(v.int32(code.addr, v.Code.KeywordCount), 0)
	}
	arguments := named + flags/takesMore&1 + flags/takesKeywords&1
	for i := range min(arguments, len(all)) {
		all[i].argument = true
	}
	if flags&takesMore != 0 && named < len(all) {
		more := all[named]
		all = slices.Insert(slices.Delete(all, named, named+1), positional, more)
	}
	return all
}

// valueOf returns 0 for a variable that is not bound.
func (v *view) valueOf(frame *Frame, of variable) native.Addr {
	value := v.pointer(frame.Addr, v.Frame.Locals+of.slot*wordSize)
	if v.Version.AtLeast(3, 14) {
		value &^= tagBits
	}
	if of.cell && v.classOf(value) == "cell" {
		return v.pointer(value, v.Builtin.CellValue)
	}
	return value
}

// local returns the value of one variable, or 0.
func (v *view) local(frame *Frame, name string) native.Addr {
	for _, candidate := range v.variables(frame.Code) {
		if candidate.name == name {
			return v.valueOf(frame, candidate)
		}
	}
	return 0
}

// A Local is a variable of a frame, with its value as repr would give it.
type Local struct {
	Name, Value string
	Argument    bool
}

// Limits bound the text of one value.
type Limits struct {
	// Depth is how many containers or instances, one inside another, are opened.
	Depth int
	// Length is about how many characters are written.
	Length int
}

// Locals returns the bound variables of each frame. The frames come innermost
// first, and past a total of some megabytes the outer ones get none.
func (r *Runtime) Locals(mem native.Memory, frames []Frame, limits Limits) (locals [][]Local, complete bool) {
	const mostText, mostReads = 8 << 20, 4 << 20
	v, spent, reads := r.objectView(mem), 0, 0
	variables := map[*Code][]variable{}
	for i := range frames {
		if spent > mostText+limits.Length || reads > mostReads+readsFor(limits) {
			return locals, false
		}
		frame := &frames[i]
		if _, known := variables[frame.Code]; !known {
			v.reads = mostReads
			variables[frame.Code] = v.variables(frame.Code)
			v.forgive()
		}
		var bound []Local
		for _, each := range variables[frame.Code] {
			v.reads = readsFor(limits)
			if value := v.valueOf(frame, each); value != 0 || v.err != nil {
				bound = append(bound, Local{each.name, v.repr(value, limits), each.argument})
				spent, reads = spent+len(each.name)+len(bound[len(bound)-1].Value), reads+readsFor(limits)-v.reads
			}
			if spent > 2*mostText+limits.Length || reads > 2*mostReads+readsFor(limits) {
				return append(locals, bound), false
			}
		}
		locals = append(locals, bound)
	}
	return locals, true
}

// readsFor allows for the empty slots of a sparse set or dict.
func readsFor(limits Limits) int { return 1<<16 + 64*limits.Length }
