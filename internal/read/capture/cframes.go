package capture

import (
	"slices"

	"github.com/pystackx/pystackx/native"
)

// variableFrames is how many inner C frames of a thread get their variables, if variables are asked for.
const variableFrames = 256

// runsOwnCode reports whether any of a thread's inner C frames is in the program's own code.
func (c *reader) runsOwnCode(got *Thread) bool {
	frames := got.Stack.Frames
	return slices.ContainsFunc(frames[:min(len(frames), variableFrames)], func(f native.Frame) bool {
		return f.Module != nil && c.Role(f.Module) == ""
	})
}

// keepStack keeps the stack of a thread that may run on before its C variables are read.
func (c *reader) keepStack(got *Thread) {
	const largest = 1 << 20
	if c.config.Locals == nil || !c.runsOwnCode(got) {
		return
	}
	live := c.Space.LiveStack(got.Stack.Frames[0].SP, got.Ident)
	kept := make([]byte, min(live.Size(), largest))
	read := func() {
		if c.memory.Read(live.Start, kept) == nil {
			got.stackAt = live.Start
			got.stack = kept
		}
	}
	if got.Paused {
		c.memory.Confine(read)
	} else {
		read()
	}
}

// MemoryOf returns memory as it was when a thread was read. For a thread that has run on since, only the stack can be
// read.
func (p *Process) MemoryOf(t *Thread) native.Memory {
	const blocks = 64
	crashed := p.Info.Signal != nil && p.Info.Signal.TID == t.TID
	if t.State == native.Running && !crashed {
		return threadMemory{Thread: t}
	}
	return threadMemory{t, native.NewSnapshot(p.Space, blocks)}
}

type threadMemory struct {
	*Thread
	rest native.Memory
}

func (m threadMemory) Read(addr native.Addr, p []byte) error {
	if at := uint64(addr - m.stackAt); at < uint64(len(m.stack)) && copy(p, m.stack[at:]) == len(p) {
		return nil
	}
	if m.rest == nil {
		return native.UnreadableError{Addr: addr}
	}
	return m.rest.Read(addr, p)
}
