// Package cursor reads little-endian binary data that may be damaged. A [Cursor] never reads outside its slice, and
// never panics.
package cursor

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// A Cursor is a position in a byte slice. After the first failed read every
// read returns zero, so a parser checks Err once for a whole record.
type Cursor struct {
	data []byte
	pos  int
	err  error
}

// At returns a cursor on data at the given position.
func At(data []byte, pos uint64) Cursor {
	if pos > uint64(len(data)) {
		return Cursor{err: fmt.Errorf("offset %#x is past the end (%#x)", pos, len(data))}
	}
	return Cursor{data: data, pos: int(pos)}
}

func (c *Cursor) Err() error  { return c.err }
func (c *Cursor) Pos() uint64 { return uint64(c.pos) }

// More reports whether a further read can succeed.
func (c *Cursor) More() bool { return c.err == nil && c.pos < len(c.data) }

// Failf records an error at the current position, unless one is recorded.
func (c *Cursor) Failf(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("at offset %#x: %s", c.pos, fmt.Sprintf(format, args...))
	}
}

// Bytes returns the next n bytes without copying them.
func (c *Cursor) Bytes(n uint64) []byte {
	if c.err != nil {
		return nil
	}
	if n > uint64(len(c.data)-c.pos) {
		c.Failf("%d bytes wanted, %d left", n, len(c.data)-c.pos)
		return nil
	}
	c.pos += int(n)
	return c.data[c.pos-int(n) : c.pos]
}

// Rest returns all that is unread.
func (c *Cursor) Rest() []byte { return c.Bytes(uint64(len(c.data) - c.pos)) }

// Sub skips n bytes and returns a cursor confined to them, with the same positions.
func (c *Cursor) Sub(n uint64) Cursor {
	start := c.pos
	c.Bytes(n)
	return Cursor{data: c.data[:c.pos], pos: start, err: c.err}
}

func (c *Cursor) U8() uint8 {
	if b := c.Bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (c *Cursor) U16() uint16 {
	if b := c.Bytes(2); b != nil {
		return binary.LittleEndian.Uint16(b)
	}
	return 0
}

func (c *Cursor) U32() uint32 {
	if b := c.Bytes(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (c *Cursor) U64() uint64 {
	if b := c.Bytes(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// ULEB reads an unsigned LEB128 number.
func (c *Cursor) ULEB() uint64 {
	value, _ := c.leb()
	return value
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	value, bits := c.leb()
	if bits >= 64 {
		return int64(value)
	}
	return int64(value<<(64-bits)) >> (64 - bits)
}

func (c *Cursor) leb() (value uint64, bits uint) {
	for bits < 70 {
		b := c.U8()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, bits
		}
	}
	c.Failf("LEB128 number is too long")
	return 0, bits
}

// CString reads up to and past the next NUL.
func (c *Cursor) CString() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.Failf("unterminated string")
		return nil
	}
	text := c.Bytes(uint64(n))
	c.U8()
	return text
}

// Align skips to the next multiple of n, or to the end.
func (c *Cursor) Align(n int) {
	c.pos = min((c.pos+n-1)/n*n, len(c.data))
}
