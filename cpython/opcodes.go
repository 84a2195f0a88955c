package cpython

import "github.com/pystackx/pystackx/offsets"

// loadOpcodes are the instructions that make up an expression such as self.lock.release, in all their specialised forms.
// TestLoadOpcodes compares them with each interpreter's own list.
type loadOpcodes struct {
	local, cell, global, name, attribute, method []byte
	// The argument of a global or an attribute may have a flag in its lowest bit, and words of cache may follow it.
	globalShift, attributeShift, globalCaches, attributeCaches int
	// endsHandler is for versions that have no table of handlers.
	endsHandler []byte
}

func between(first, last byte) (opcodes []byte) {
	for opcode := first; opcode <= last; opcode++ {
		opcodes = append(opcodes, opcode)
	}
	return opcodes
}

// loadOpcodesOf gives none for Python 2, whose instructions vary in length.
func loadOpcodesOf(v offsets.Version) loadOpcodes {
	type ops = []byte
	o := loadOpcodes{globalShift: 1, attributeShift: 1, globalCaches: 4, attributeCaches: 9}
	switch {
	case v.Major == 2:
	case v.Minor <= 10:
		const endFinally, reraise39, reraise310 = 88, 48, 119
		return loadOpcodes{
			local: ops{124}, cell: ops{136}, global: ops{116}, name: ops{101}, attribute: ops{106}, method: ops{160},
			endsHandler: ops{endFinally, reraise39, reraise310},
		}
	case v.Minor == 11:
		o.local, o.cell, o.global, o.name = ops{124, 45, 46}, ops{137}, ops{116, 47, 48, 55}, ops{101}
		o.attribute, o.method = append(between(39, 43), 106), append(between(56, 59), 62, 63, 160)
		o.attributeShift, o.globalCaches, o.attributeCaches = 0, 5, 4
	case v.Minor == 12:
		o.local, o.cell, o.global, o.name = ops{124, 127, 86, 88}, ops{137}, ops{116, 111, 112}, ops{101}
		o.attribute = append(between(76, 82), 70, 72, 73, 106)
	case v.Minor == 13:
		o.local, o.cell, o.global, o.name, o.attribute = ops{85, 87}, ops{84}, ops{91, 203, 204}, ops{92},
			append(between(191, 202), 82)
	case v.Minor == 14:
		o.local, o.cell, o.global, o.name, o.attribute = ops{84, 86, 88}, ops{83}, ops{92, 192, 193}, ops{93},
			append(between(177, 189), 80)
	case v.Minor == 15:
		o.local, o.cell, o.global, o.name, o.attribute = ops{83, 85, 87}, ops{82}, ops{91, 196, 197}, ops{92},
			append(between(183, 195), 79)
	}
	return o
}
