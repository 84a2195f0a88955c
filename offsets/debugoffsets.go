package offsets

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// Cookie begins the runtime state from 3.13.
	Cookie = "xdebugpy"
	// DebugOffsetsSize is enough bytes for any version's _Py_DebugOffsets.
	DebugOffsetsSize = 2048

	largestOffset = 1 << 20
)

// FromDebugOffsets decodes the table in which an interpreter describes itself.
// The few fields that it leaves out keep their distance from a neighbour that it has.
func FromDebugOffsets(data []byte) (*Layout, error) {
	if len(data) < DebugOffsetsSize || !bytes.HasPrefix(data, []byte(Cookie)) {
		return nil, errors.New("no _Py_DebugOffsets table")
	}
	v := VersionFromHex(binary.LittleEndian.Uint32(data[8:]))
	v.FreeThreaded = binary.LittleEndian.Uint64(data[16:]) != 0
	layout, update := generated(v)
	if update == nil || v.isPreview() {
		return nil, UnsupportedError{v}
	}
	layout.Version = v
	var err error
	update(func(position int) int {
		offset := binary.LittleEndian.Uint64(data[position:])
		if offset > largestOffset {
			err = fmt.Errorf("the _Py_DebugOffsets of CPython %s is damaged: byte %d holds the offset %#x", v, position, offset)
		}
		return int(offset)
	})
	if err != nil {
		return nil, err
	}
	return layout, nil
}
