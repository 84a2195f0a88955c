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
		const (
			endFinally = 88
			reraise39  = 48
			reraise310 = 119
		)
		return loadOpcodes{
			local: ops{124}, cell: ops{136}, global: ops{116}, name: ops{101}, attribute: ops{106}, method: ops{160},
			endsHandler: ops{endFinally, reraise39, reraise310},
		}
	case v.Minor == 11:
		o.local = ops{124, 45, 46}
		o.cell = ops{137}
		o.global = ops{116, 47, 48, 55}
		o.name = ops{101}
		o.attribute = append(between(39, 43), 106)
		o.method = append(between(56, 59), 62, 63, 160)
		o.attributeShift = 0
		o.globalCaches = 5
		o.attributeCaches = 4
	case v.Minor == 12:
		o.local = ops{124, 127, 86, 88}
		o.cell = ops{137}
		o.global = ops{116, 111, 112}
		o.name = ops{101}
		o.attribute = append(between(76, 82), 70, 72, 73, 106)
	case v.Minor == 13:
		o.local = ops{85, 87}
		o.cell = ops{84}
		o.global = ops{91, 203, 204}
		o.name = ops{92}
		o.attribute = append(between(191, 202), 82)
	case v.Minor == 14:
		o.local = ops{84, 86, 88}
		o.cell = ops{83}
		o.global = ops{92, 192, 193}
		o.name = ops{93}
		o.attribute = append(between(177, 189), 80)
	case v.Minor == 15:
		o.local = ops{83, 85, 87}
		o.cell = ops{82}
		o.global = ops{91, 196, 197}
		o.name = ops{92}
		o.attribute = append(between(183, 195), 79)
	}
	return o
}
