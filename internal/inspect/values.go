package inspect

import (
	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// Limits bound the text of one value.
type Limits = cpython.Limits

// readLocals is for a thread that stands still of its own accord.
func (c *capturer) readLocals(got *capture) {
	const blocks = 256
	if c.Locals == nil {
		return
	}
	mem := native.NewSnapshot(c.space, blocks)
	if !got.setLocals(func(frames []cpython.Frame) ([][]cpython.Local, bool) {
		return c.python.runtime.Locals(mem, frames, *c.Locals)
	}) {
		c.warnOfManyLocals(got)
	}
}

func (c *capturer) copyLocals(got *capture) {
	if c.Locals == nil {
		return
	}
	for _, chain := range got.chains {
		c.python.runtime.CopyLocals(c.memory, chain.Frames, *c.Locals)
	}
}

// formatLocals uses only what was copied in the stop.
func (c *capturer) formatLocals(r *reading) {
	if c.Locals == nil {
		return
	}
	refusals := c.memory.Refusals()
	complete := r.setLocals(func(frames []cpython.Frame) ([][]cpython.Local, bool) {
		return c.python.runtime.CopiedLocals(c.memory, frames, *c.Locals)
	})
	r.lacksLocals = c.memory.Refusals() > refusals
	if !complete && !r.lacksLocals {
		c.warnOfManyLocals(r.capture)
	}
}

func (c *capturer) warnOfManyLocals(got *capture) {
	c.warnf("thread %d has too many variables, so not all are shown", got.TID)
}

func (c *capture) setLocals(read func([]cpython.Frame) ([][]cpython.Local, bool)) (complete bool) {
	c.locals, complete = map[native.Addr][]report.Local{}, true
	for _, chain := range c.chains {
		locals, whole := read(chain.Frames)
		for i, bound := range locals {
			c.locals[chain.Frames[i].Addr] = reportedLocals(bound)
		}
		complete = complete && whole
	}
	return complete
}

func reportedLocals(locals []cpython.Local) (reported []report.Local) {
	for _, local := range locals {
		reported = append(reported, report.Local(local))
	}
	return reported
}
