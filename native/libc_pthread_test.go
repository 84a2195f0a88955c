package native_test

import (
	"encoding/binary"
	"testing"

	"github.com/pystackx/pystackx/native"
)

func TestGlibcControlBlock(t *testing.T) {
	const block, id, joinState, allocation = 0x1000, 0x2d0, 0x628, 0x690
	p := imaginary{stack: make([]byte, 0x2000)}
	for at, value := range map[int]int64{
		0: stackAt + block, id: 77, id + 16: stackAt + block + id + 16, id + 24: -32,
		joinState: 2, allocation: stackAt - 0x3000, allocation + 8: 0x5000, allocation + 16: 0x1000,
	} {
		binary.LittleEndian.PutUint64(p.stack[block+at:], uint64(value))
	}
	// A shared lock may lie just before a block, or in the next mapping.
	for offset, want := range map[int]int{id: 77, joinState: 77, joinState + 4: 77, -8: 0, 0x900: 0} {
		if got, ok := native.AMD64.Joined(p.target(), native.Addr(stackAt+block+offset)); got != want || ok != (want != 0) {
			t.Errorf("a wait at %#x joins %d (%v), want %d", offset, got, ok, want)
		}
	}
	if end, ok := native.AMD64.GuardEnd(p.target(), stackAt+block); !ok || end != stackAt-0x2000 {
		t.Errorf("the guard ends at %v (%v)", end, ok)
	}
}

func TestMuslThreadLeftBehindByFork(t *testing.T) {
	const survivor, left = 0, 0x400
	for id, recognised := range map[int64]bool{-1: true, 77: false} {
		p := imaginary{stack: make([]byte, 0x1000)}
		// Each block has its own address, its neighbours and its id. Only the survivor's ring has been closed.
		for at, value := range map[int]int64{
			survivor: stackAt + survivor, survivor + 16: stackAt + survivor, survivor + 24: stackAt + survivor, survivor + 0x30: 76,
			left: stackAt + left, left + 16: stackAt + survivor, left + 24: stackAt + survivor, left + 0x30: id,
		} {
			binary.LittleEndian.PutUint64(p.stack[at:], uint64(value))
		}
		if got, ok := native.AMD64.RecordedID(p.target(), stackAt+left); ok != recognised || ok && got > 0 {
			t.Errorf("with the id %d: %d, %v", id, got, ok)
		}
		if got, ok := native.AMD64.RecordedID(p.target(), stackAt+survivor); !ok || got != 76 {
			t.Errorf("the survivor: %d, %v", got, ok)
		}
	}
}
