package merge

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

type noMemory struct{}

func (noMemory) Read(native.Addr, []byte) error { return errors.New("none") }

// A world is a thread whose pairing is known, as it was made first.
type world struct {
	stack native.Stack
	chain cpython.Chain
	runBy map[native.Addr]native.Addr // Python frame → CFA
}

// drawWorld builds a stack from the innermost frame. Some eval frames run
// nothing of the chain, as a greenlet's parents do; some C frames are lost in a gap.
func drawWorld(t *rapid.T, anchored bool) world {
	w := world{stack: native.Stack{Complete: true}, chain: cpython.Chain{Anchored: anchored}, runBy: map[native.Addr]native.Addr{}}
	sp := native.Addr(0x7000)
	gap := false
	for _, kind := range rapid.SliceOfN(rapid.SampledFrom([]string{"c", "eval", "eval", "foreign", "lost"}), 1, 40).Draw(t, "frames") {
		frame := native.Frame{SP: sp, CFA: sp + 0x100, Anchored: kind != "c", Gap: gap, Kept: &native.Kept{All: true}}
		sp = frame.CFA
		gap = kind == "lost" && len(w.stack.Frames) > 0
		if kind == "eval" || gap {
			count := 1
			if anchored {
				count = rapid.IntRange(1, 3).Draw(t, "inlined")
				w.chain.Anchors = append(w.chain.Anchors, frame.SP+0x80)
			}
			for range count {
				python := cpython.Frame{Addr: native.Addr(len(w.chain.Frames) + 1), Anchor: frame.SP + 0x80}
				w.chain.Frames = append(w.chain.Frames, python)
				w.runBy[python.Addr] = frame.CFA
				frame.Kept.Values = append(frame.Kept.Values, python.Addr)
			}
		}
		if !gap {
			w.stack.Frames = append(w.stack.Frames, frame)
		}
	}
	w.stack.Complete = !gap
	return w
}

func TestFramesAreKeptInOrderAndNeverMispaired(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, rapid.Bool().Draw(t, "anchored"))
		present := map[native.Addr]bool{}
		for _, frame := range w.stack.Frames {
			present[frame.CFA] = true
		}
		merged := Merge(w.stack, []cpython.Chain{w.chain}, noMemory{})
		next := native.Addr(len(w.chain.Frames))
		host := (*native.Frame)(nil)
		for _, entry := range merged.Entries {
			if entry.Python == nil {
				host = entry.Native
				continue
			}
			want := w.runBy[entry.Python.Addr]
			if entry.Python.Addr != next || present[want] != (entry.Native != nil) || entry.Native != nil && (entry.Native.CFA != want || entry.Native != host) {
				t.Fatalf("frame %v, run by %v, came as %+v", entry.Python.Addr, want, entry)
			}
			next--
			if merged.Base != 0 && merged.Base < want {
				t.Fatalf("the base %v is below a Python frame at %v", merged.Base, want)
			}
		}
		if next != 0 || len(merged.Entries) != len(w.stack.Frames)+len(w.chain.Frames) {
			t.Fatal("frames were dropped")
		}
	})
}

func TestPrologueStillHoldsItsCallersFrame(t *testing.T) {
	holds := &native.Kept{Values: []native.Addr{1}, All: true}
	stack := native.Stack{Complete: true, Frames: []native.Frame{
		{SP: 0x100, CFA: 0x110, Anchored: true, Interrupted: true, Kept: holds},
		{SP: 0x110, CFA: 0x200, Anchored: true, Kept: holds},
	}}
	merged := Merge(stack, []cpython.Chain{{Frames: []cpython.Frame{{Addr: 1}}}}, noMemory{})
	if python := merged.Entries[1]; python.Python == nil || python.Native.CFA != 0x200 {
		t.Errorf("%+v", merged.Entries)
	}
}

// A tail-call build runs opcodes in handlers below the eval function, which keeps the entry frame.
func TestTailCallHandlerIsNotTheEvalFrame(t *testing.T) {
	stack := native.Stack{Complete: true, Frames: []native.Frame{{SP: 0x100, CFA: 0x140}, {SP: 0x140, CFA: 0x200, Anchored: true}}}
	chain := cpython.Chain{Anchored: true, Anchors: []native.Addr{0x160}, Frames: []cpython.Frame{{Addr: 1, Anchor: 0x160}}}
	merged := Merge(stack, []cpython.Chain{chain}, noMemory{})
	if merged.Entries[1].Evidence != ByAddress || merged.Entries[2].Eval || merged.Base != 0x200 || merged.Doubt != "" {
		t.Errorf("%+v", merged)
	}
}
