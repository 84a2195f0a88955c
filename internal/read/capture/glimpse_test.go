package capture

import (
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/testbed/fake"
	"github.com/pystackx/pystackx/native"
)

func TestOnlyFramesThatEveryCopyHasAreKept(t *testing.T) {
	codes := map[rune]*cpython.Code{'a': {Name: "a"}, 'b': {Name: "b"}, 'c': {Name: "c"}, 'x': {Name: "x"}}
	for copies, want := range map[string]string{
		"abc abc abc": "abc", "abc ab abc": "ab?", "ab abc abc": "ab?", "abc axc abc": "a?", "abc abc abx": "ab?", "abc xbc abc": "?",
	} {
		var versions [][]cpython.Frame
		for stack := range strings.FieldsSeq(copies) {
			// As in the interpreter, a new call takes the place of the last one at its depth.
			frames := make([]cpython.Frame, len(stack))
			for depth, name := range stack {
				frames[len(stack)-1-depth] = cpython.Frame{Addr: native.Addr(0x1000 + 64*depth), Code: codes[name]}
			}
			versions = append(versions, frames)
		}
		frames, whole := agreedFrames(versions)
		got := ""
		if !whole {
			got = "?"
		}
		for _, f := range frames {
			got = f.Code.Name + got
		}
		if got != want {
			t.Errorf("%s: %s, want %s", copies, got, want)
		}
	}
}

func TestMemoryThatACopyLackedIsLate(t *testing.T) {
	const state, callee, caller native.Addr = 0x10000, 0x11000, 0x12000
	target := &fake.Target{}
	target.MapData(state, 1<<16)
	copied := native.NewSnapshot(target, glimpseBlocks)
	together := []native.Addr{state, callee}
	for _, c := range []struct{ read, late []native.Addr }{
		{read: []native.Addr{state + 8, callee + 24}},
		{read: []native.Addr{state + 8, callee + 24, caller + 24}, late: []native.Addr{caller}},
	} {
		copied.Refill(together)
		for _, addr := range c.read {
			_ = copied.Read(addr, make([]byte, 8))
		}
		if late := lateBlocks(copied, together); !slices.Equal(late, c.late) {
			t.Errorf("of %v, %v are late", c.read, late)
		}
	}
}

func TestFootprintNoticesOnlyWhatMatters(t *testing.T) {
	const link, unread, position, far native.Addr = 0x10000, 0x10008, 0x10010, 0x18000
	for changed, holds := range map[native.Addr]bool{link: false, far: false, unread: true, position: true} {
		target := &fake.Target{}
		target.MapData(link, 1<<16)
		reading := func(addresses ...native.Addr) func(native.Memory) {
			return func(mem native.Memory) {
				for _, addr := range addresses {
					_ = mem.Read(addr, make([]byte, 4))
				}
			}
		}
		f := footprintOf(target, reading(link, position, far), reading(position))
		target.Put(changed, uint64(7))
		got := f.holds(func(pieces []native.Piece) int {
			for _, piece := range pieces {
				_ = target.Read(piece.Addr, piece.Data)
			}
			return len(pieces)
		})
		var now [1]byte
		if err := f.Read(changed, now[:]); got != holds || err != nil || now[0] != 7 || f.holds(func([]native.Piece) int { return 1 }) {
			t.Errorf("after a change at %#x it holds: %v; %v %v", changed, got, now, err)
		}
	}
}
