package cpython

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/pystackx/pystackx/native"
)

// maxScan is how many bytes of a hash table are searched for its live entries.
const maxScan = 256 << 20

var errTooLarge = errors.New("its structures are too large to read")

// A hashTable is the entries of a dict or set, of which any number may be empty or deleted.
type hashTable struct {
	entries             native.Addr
	stride, count, used int
	isLive              func(entry []byte) bool
}

func wordAt(entry []byte, offset int) native.Addr {
	return native.Addr(binary.LittleEndian.Uint64(entry[offset:]))
}

// liveEntries reads ever larger runs, so that a full table costs little and a sparse one few system calls.
func (v *view) liveEntries(t hashTable) iter.Seq[[]byte] {
	const (
		firstRun   = 16
		longestRun = 4096
	)
	return func(yield func([]byte) bool) {
		left := t.used
		at := v.firstWorthReading(t)
		for run := firstRun; at < t.count && left > 0; run = min(2*run, longestRun) {
			size := min(run, t.count-at) * t.stride
			v.scan -= size
			if v.scan < 0 && run > firstRun && v.err == nil {
				v.err = errTooLarge
			}
			entries := v.bytes(t.entries.Add(at*t.stride), size)
			at += run
			for ; len(entries) > 0 && left > 0 && v.err == nil; entries = entries[t.stride:] {
				if !t.isLive(entries) {
					continue
				}
				left--
				if !yield(entries) {
					return
				}
			}
			if v.err != nil {
				return
			}
		}
	}
}

// firstWorthReading skips to the end of a table that has all its live entries there, as a drained queue or cache has.
func (v *view) firstWorthReading(t hashTable) int {
	const tail = 1024
	if t.count < 4*tail || t.used > tail {
		return 0
	}
	live := 0
	entries := v.bytes(t.entries.Add((t.count-tail)*t.stride), tail*t.stride)
	for entry := range slices.Chunk(entries, t.stride) {
		if t.isLive(entry) {
			live++
		}
	}
	if live < t.used {
		return 0
	}
	return t.count - tail
}
