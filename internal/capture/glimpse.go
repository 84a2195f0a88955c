package capture

import (
	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// Glimpse reads a thread's Python frames as it runs, with no ptrace call. It gives none unless two readings in a row agree.
func (p *Process) Glimpse(tid int) (frames []cpython.Frame, agreed bool) {
	const tries = 16
	if p.Python == nil {
		return nil, true
	}
	c, id := p.newReader(false), p.Target.Identify(tid)
	var previous *Thread
	for range tries {
		got := &Thread{Thread: native.Thread{TID: tid, State: native.Running}, InnerID: id}
		c.memory.Reset()
		got.Ident = c.identOf(c.memory, &got.Thread, id)
		if c.readChains(got); sameFrames(previous, got) {
			for _, chain := range got.Chains {
				frames = append(frames, chain.Frames...)
			}
			return frames, true
		}
		previous = got
	}
	return nil, false
}
