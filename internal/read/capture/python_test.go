package capture

import (
	"testing"

	"github.com/pystackx/pystackx/cpython"
)

func TestThreadWhoseFramesWereDroppedIsInNoSubinterpreter(t *testing.T) {
	p := &Process{}
	states := []cpython.ThreadState{{Interpreter: 2}, {Interpreter: 1}}
	p.states.Store(&stateIndex{all: states})
	if ids := p.Subinterpreters(&Thread{States: states[:1]}); len(ids) > 0 {
		t.Error(ids)
	}
}
