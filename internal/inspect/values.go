package inspect

import (
	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/report"
	"github.com/pystackx/pystackx/native"
)

// Limits bound the text of one value.
type Limits = cpython.Limits

// readLocals must run while the thread is still.
func (c *capturer) readLocals(got *capture) {
	if c.Locals == nil {
		return
	}
	const blocks = 256
	mem := native.NewSnapshot(c.space, blocks)
	got.locals = map[native.Addr][]report.Local{}
	for _, chain := range got.chains {
		locals, complete := c.python.runtime.Locals(mem, chain.Frames, *c.Locals)
		for i, bound := range locals {
			got.locals[chain.Frames[i].Addr] = reportedLocals(bound)
		}
		if !complete {
			c.warnf("thread %d has too many variables, so its outer frames are shown without them", got.TID)
		}
	}
}

func reportedLocals(locals []cpython.Local) (reported []report.Local) {
	for _, local := range locals {
		reported = append(reported, report.Local(local))
	}
	return reported
}
