package cpython

import (
	"slices"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/offsets"
)

// Salvage reads a thread's frames from the arrays in which 3.11 and later store
// them, for when the C stack, through which their links run, is lost. Generators
// keep their frames elsewhere, and are left out.
func (r *Reader) Salvage(mem native.Memory, state ThreadState) Chain {
	// struct _PyStackChunk: previous, size, top, data.
	const (
		chunkPrevious = 0
		chunkTop      = 2 * wordSize
		chunkData     = 3 * wordSize
	)
	w := walker{view: r.runtime.view(mem), reader: r, state: state, chain: Chain{Anchored: true}}
	if w.Thread.DataChunk == offsets.Absent {
		return Chain{}
	}
	var used []native.Range
	w.follow(w.pointer(state.Addr, w.Thread.DataChunk), chunkPrevious, MaxFrames, func(chunk native.Addr) {
		end := chunk + chunkData + wordSize*w.pointer(chunk, chunkTop)
		if len(used) == 0 {
			end = w.pointer(state.Addr, w.Thread.DataTop)
		}
		used = append(used, native.Range{Start: chunk + chunkData, End: end})
	})
	if w.err != nil || len(used) == 0 {
		return Chain{}
	}
	used[len(used)-1].Start += wordSize // the oldest chunk leaves its first word unused
	for _, chunk := range slices.Backward(used) {
		for frame := chunk.Start; frame < chunk.End && w.err == nil && len(w.chain.Frames) < MaxFrames; {
			w.readInterpreterFrame(frame, 0)
			code := w.pointer(frame, w.Frame.Code) &^ tagBits
			slots := w.int32(code, w.Code.LocalCount) + w.int32(code, w.Code.StackSize)
			frame = frame.Add(w.Frame.Locals + wordSize*max(slots, 0))
		}
	}
	slices.Reverse(w.chain.Frames)
	return w.chain
}
