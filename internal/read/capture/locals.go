package capture

import (
	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

// readLocals is for a thread that stands still of its own accord.
func (c *reader) readLocals(got *Thread) {
	const blocks = 256
	if c.config.Locals == nil {
		return
	}
	mem := native.NewSnapshot(c.Space, blocks)
	complete := got.setLocals(func(frames []cpython.Frame) ([][]cpython.Local, bool) {
		return c.Python.Locals(mem, frames, *c.config.Locals)
	})
	if !complete {
		c.warnOfManyLocals(got)
	}
}

func (c *reader) copyLocals(got *Thread) {
	if c.config.Locals == nil {
		return
	}
	for _, chain := range got.Chains {
		c.Python.CopyLocals(c.memory, chain.Frames, *c.config.Locals)
	}
}

// formatLocals uses only what was copied in the stop.
func (c *reader) formatLocals(r *reading) {
	if c.config.Locals == nil || r.keptLocals {
		return
	}
	refusals := c.memory.Refusals()
	complete := r.setLocals(func(frames []cpython.Frame) ([][]cpython.Local, bool) {
		return c.Python.CopiedLocals(c.memory, frames, *c.config.Locals)
	})
	r.lacksLocals = c.memory.Refusals() > refusals
	if !complete && !r.lacksLocals {
		c.warnOfManyLocals(r.thread)
	}
}

func (c *reader) warnOfManyLocals(got *Thread) {
	c.Warnings.Addf("thread %d has too many variables, so not all are shown", got.TID)
}

func (t *Thread) setLocals(read func([]cpython.Frame) ([][]cpython.Local, bool)) (complete bool) {
	t.Locals = map[native.Addr][]cpython.Local{}
	complete = true
	for _, chain := range t.Chains {
		locals, whole := read(chain.Frames)
		for i, bound := range locals {
			t.Locals[chain.Frames[i].Addr] = bound
		}
		complete = complete && whole
	}
	return complete
}
