package jit

import (
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

func TestPerfMap(t *testing.T) {
	got := ParsePerfMap("1000 20 a name with spaces\r\n0x2000 0x8 b\nnonsense\n3000 0 empty\n4000 10 unfinished")
	if want := []Function{{0x1000, 0x20, "a name with spaces"}, {0x2000, 8, "b"}}; !slices.Equal(got, want) {
		t.Error(got)
	}
}

// listing is a descriptor at 0, whose one entry is its own successor, and then the object.
func listing(object []byte) (memory []byte) {
	for _, word := range []uint64{1, 0, 24, 24, 0, 56, uint64(len(object))} {
		memory = binary.LittleEndian.AppendUint64(memory, word)
	}
	return append(memory, object...)
}

func registeredIn(memory []byte) []Function {
	return Registered(0, func(addr uint64, p []byte) error {
		if addr > uint64(len(memory)) || copy(p, memory[addr:]) < len(p) {
			return io.EOF
		}
		return nil
	})
}

func TestRegistered(t *testing.T) {
	got := registeredIn(listing(testbed.SmallLibraries(t)[0]))
	got = slices.DeleteFunc(got, func(f Function) bool { return f.Name != "outer" })
	if len(got) != 1 {
		t.Error(got)
	}
}

func FuzzNames(f *testing.F) {
	f.Add(listing(testbed.SmallLibraries(f)[0]))
	f.Add([]byte("1000 20 name\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, function := range append(registeredIn(input), ParsePerfMap(string(input))...) {
			if function.Size == 0 || len(function.Name) > maxName {
				t.Error(function)
			}
		}
	})
}
