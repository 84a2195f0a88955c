package merge

import (
	"slices"
	"testing"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

func TestBaseOfAGreenlet(t *testing.T) {
	own := []native.Frame{{SP: 0x100, CFA: 0x200, Anchored: true}, {SP: 0x200, CFA: 0x300}}
	eval := native.Frame{SP: 0x800, CFA: 0x900, Anchored: true, Gap: true}
	first := native.Frame{SP: 0x900, CFA: 0xa00}
	beyondGap := first
	beyondGap.Gap = true
	for name, c := range map[string]struct {
		host native.Stack
		want native.Addr
	}{
		"whole":         {native.Stack{Frames: []native.Frame{eval, first}, Complete: true}, 0x900},
		"incomplete":    {native.Stack{Frames: []native.Frame{eval, first}}, 0},
		"gap outside":   {native.Stack{Frames: []native.Frame{eval, beyondGap}, Complete: true}, 0},
		"no eval frame": {native.Stack{Frames: []native.Frame{first}, Complete: true}, 0},
	} {
		got := Merge(native.Stack{Frames: own, Complete: true, Host: &c.host}, nil, noMemory{})
		if got.Base != c.want || len(got.Entries) != len(own) {
			t.Errorf("%s: the base is %v, want %v; %d entries", name, got.Base, c.want, len(got.Entries))
		}
	}
}

func TestEvalFrameThatHasReturnedIsLeftOut(t *testing.T) {
	holding := func(frame native.Addr) *native.Kept { return &native.Kept{Values: []native.Addr{frame}, All: true} }
	stack := native.Stack{Complete: true, Frames: []native.Frame{
		{PC: 1},
		{PC: 2, Method: native.ByScan, Gap: true, Anchored: true, Kept: holding(0xdead)},
		{PC: 3, Method: native.ByCFI},
		{PC: 4, Method: native.ByScan, Gap: true, Anchored: true, Kept: holding(0xf00)},
		{PC: 5, Method: native.ByScan, Gap: true},
	}}
	var got []native.Addr
	for _, entry := range Merge(stack, []cpython.Chain{{Frames: []cpython.Frame{{Addr: 0xf00}}}}, noMemory{}).Entries {
		got = append(got, entry.Native.PC)
	}
	if want := []native.Addr{5, 4, 4, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
