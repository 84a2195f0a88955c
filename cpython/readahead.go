package cpython

import "github.com/pystackx/pystackx/native"

// chunkSize is that of the allocator's pools, in each of which objects of one size lie in the order of their making.
const chunkSize = 16 << 10

// readAhead reads a whole pool for each object that is wanted, which halves the time for many tasks.
type readAhead struct {
	source native.Memory
	chunks [64]struct {
		start native.Addr // 0 if it has none
		data  []byte
	}
}

// ReadAhead returns memory that is quicker than mem for going through thousands of objects in the order of their making.
// It goes on showing what it has read, and is not safe for concurrent use.
func ReadAhead(mem native.Memory) native.Memory { return &readAhead{source: mem} }

// reset may be called on nil.
func (r *readAhead) reset() {
	for i := 0; r != nil && i < len(r.chunks); i++ {
		r.chunks[i].start = 0
	}
}

func (r *readAhead) Read(addr native.Addr, p []byte) error {
	start := addr &^ (chunkSize - 1)
	chunk := &r.chunks[int(start/chunkSize)%len(r.chunks)]
	if start == 0 || addr.Add(len(p)) > start+chunkSize {
		return r.source.Read(addr, p)
	}
	if chunk.start != start {
		if chunk.data == nil {
			chunk.data = make([]byte, chunkSize)
		}
		chunk.start = start
		if r.source.Read(start, chunk.data) != nil {
			chunk.start = 0
			return r.source.Read(addr, p)
		}
	}
	copy(p, chunk.data[addr-start:])
	return nil
}
