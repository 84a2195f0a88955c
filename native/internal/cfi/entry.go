package cfi

import (
	"errors"
	"fmt"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

// Pointer encodings (LSB Core, "DWARF Exception Header Encoding").
const (
	encodeAbsolute = 0x00
	encodeULEB     = 0x01
	encodeU16      = 0x02
	encodeU32      = 0x03
	encodeU64      = 0x04
	encodeSLEB     = 0x09
	encodeS16      = 0x0a
	encodeS32      = 0x0b
	encodeS64      = 0x0c
	encodeFromHere = 0x10
	encodeFromData = 0x30
	encodeOmitted  = 0xff
)

var errNotFDE = errors.New("entry is not an FDE")

// A section is .eh_frame or .debug_frame, which differ in how an FDE names its CIE.
type section struct {
	data  []byte
	addr  uint64
	debug bool
}

type cie struct {
	codeAlign      uint64
	dataAlign      int64
	returnRegister uint64
	encoding       uint8
	augmented      bool
	signal         bool
	program        []byte
}

// An FDE describes how to unwind the code in [Start, End).
type FDE struct {
	Start, End uint64
	cie        cie
	program    []byte
}

// entry returns the body of the record at offset, after its id. For an FDE,
// parent is the offset of its CIE.
func (s *section) entry(offset uint64) (body cursor.Cursor, parent uint64, isFDE bool, next uint64) {
	c := cursor.At(s.data, offset)
	length := uint64(c.U32())
	wide := false
	if length == 0xffffffff {
		length = c.U64()
		wide = s.debug
	}
	body = c.Sub(length)
	idAt := body.Pos()
	switch {
	case wide:
		parent = body.U64()
		isFDE = parent != 1<<64-1
	case s.debug:
		parent = uint64(body.U32())
		isFDE = parent != 0xffffffff
	default:
		back := uint64(body.U32())
		parent = idAt - back
		isFDE = back != 0
	}
	return body, parent, isFDE, c.Pos()
}

func (s *section) fde(offset uint64) (FDE, error) {
	c, parent, isFDE, _ := s.entry(offset)
	if c.Err() != nil {
		return FDE{}, c.Err()
	}
	if !isFDE {
		return FDE{}, errNotFDE
	}
	common, err := s.cie(parent)
	if err != nil {
		return FDE{}, fmt.Errorf("CIE: %w", err)
	}
	f := FDE{cie: common}
	f.Start = readPointer(&c, common.encoding, s.addr)
	f.End = f.Start + readPointer(&c, common.encoding&0x0f, 0)
	if common.augmented {
		c.Bytes(c.ULEB())
	}
	f.program = c.Rest()
	return f, c.Err()
}

func (s *section) cie(offset uint64) (cie, error) {
	c, _, isFDE, _ := s.entry(offset)
	if isFDE {
		c.Failf("an FDE stands where a CIE should")
	}
	version := c.U8()
	augmentation := c.CString()
	if version >= 4 {
		c.Bytes(2) // address and segment selector sizes
	}
	common := cie{codeAlign: c.ULEB(), dataAlign: c.SLEB()}
	if version == 1 {
		common.returnRegister = uint64(c.U8())
	} else {
		common.returnRegister = c.ULEB()
	}
	switch {
	case common.returnRegister >= Registers:
		c.Failf("return address in register %d", common.returnRegister)
	case len(augmentation) == 0:
	case augmentation[0] == 'z' && len(augmentation) <= 16:
		data := c.Sub(c.ULEB())
		common.augment(augmentation[1:], &data)
		if data.Err() != nil {
			return common, data.Err()
		}
	default:
		c.Failf("unknown augmentation %.16q", augmentation)
	}
	common.program = c.Rest()
	return common, c.Err()
}

func (common *cie) augment(letters []byte, data *cursor.Cursor) {
	common.augmented = true
	for _, letter := range letters {
		switch letter {
		case 'R':
			common.encoding = data.U8()
		case 'L':
			data.U8()
		case 'P':
			readPointer(data, data.U8()&0x0f, 0)
		case 'S':
			common.signal = true
		}
	}
}

// readPointer reads an encoded address from data that is loaded at base.
func readPointer(c *cursor.Cursor, encoding uint8, base uint64) uint64 {
	var value uint64
	switch encoding & 0xf0 {
	case encodeAbsolute:
	case encodeFromHere:
		value = base + c.Pos()
	case encodeFromData:
		value = base
	default:
		c.Failf("unsupported pointer encoding %#x", encoding)
	}
	switch encoding & 0x0f {
	case encodeAbsolute, encodeU64, encodeS64:
		return value + c.U64()
	case encodeULEB:
		return value + c.ULEB()
	case encodeU16:
		return value + uint64(c.U16())
	case encodeU32:
		return value + uint64(c.U32())
	case encodeSLEB:
		return value + uint64(c.SLEB())
	case encodeS16:
		return value + uint64(int16(c.U16()))
	case encodeS32:
		return value + uint64(int32(c.U32()))
	}
	c.Failf("unsupported pointer encoding %#x", encoding)
	return 0
}
