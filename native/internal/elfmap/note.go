package elfmap

import (
	"bytes"
	"debug/elf"
	"iter"

	"github.com/pystackx/pystackx/native/internal/cursor"
)

const noteBuildID = 3

// A Note is one record of a PT_NOTE segment.
type Note struct {
	Owner string
	Type  uint32
	Data  []byte
}

// Notes yields the whole records in data.
func Notes(data []byte) iter.Seq[Note] {
	return func(yield func(Note) bool) {
		for c := cursor.At(data, 0); c.More(); {
			ownerSize := c.U32()
			dataSize := c.U32()
			kind := c.U32()
			owner := bytes.TrimRight(c.Bytes(uint64(ownerSize)), "\x00")
			c.Align(4)
			body := c.Bytes(uint64(dataSize))
			c.Align(4)
			if c.Err() != nil || !yield(Note{string(owner), kind, body}) {
				return
			}
		}
	}
}

// BuildID returns the GNU build id, or nil.
func (f *File) BuildID() []byte {
	if id := BuildIDIn(f.Named(".note.gnu.build-id")); id != nil {
		return id
	}
	for _, s := range f.Segments {
		if s.Type != elf.PT_NOTE {
			continue
		}
		if id := BuildIDIn(f.Slice(s.Off, s.Filesz)); id != nil {
			return id
		}
	}
	return nil
}

// BuildIDIn returns the GNU build id among notes, or nil.
func BuildIDIn(notes []byte) []byte {
	for note := range Notes(notes) {
		hasPlausibleSize := len(note.Data) >= 2 && len(note.Data) <= 64
		if note.Owner == "GNU" && note.Type == noteBuildID && hasPlausibleSize {
			return note.Data
		}
	}
	return nil
}
