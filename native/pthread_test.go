package native_test

import (
	"encoding/binary"
	"testing"

	"github.com/pystackx/pystackx/native"
)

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
		if got, ok := native.AMD64.RecordedID(p, stackAt+left); ok != recognised || ok && got > 0 {
			t.Errorf("with the id %d: %d, %v", id, got, ok)
		}
		if got, ok := native.AMD64.RecordedID(p, stackAt+survivor); !ok || got != 76 {
			t.Errorf("the survivor: %d, %v", got, ok)
		}
	}
}
