package native_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"pgregory.net/rapid"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/internal/testbed/fake"
	"github.com/pystackx/pystackx/native"
)

const codeAt, stackAt = 0x10000, 0x7000_0000

// imaginary is a process with one library, which exists only in its memory, and one stack.
type imaginary struct {
	code, stack []byte
	arm64       bool
}

func (p imaginary) target() *fake.Target {
	target := &fake.Target{Info: native.Process{Arch: native.AMD64}}
	if p.arm64 {
		target.Info.Arch = native.ARM64
	}
	target.Map(native.Mapping{Range: native.Range{Start: codeAt}, Path: "/small.so", Exec: true}, p.code)
	target.Map(native.Mapping{Range: native.Range{Start: stackAt}, Write: true}, p.stack)
	return target
}

// unwind starts with the first words of the stack as its registers, and returns what is wrong with the result.
func (p imaginary) unwind() string {
	target := p.target()
	space, _ := native.NewSpace(target)
	var regs native.Regs
	for number := range 33 {
		value, _ := native.ReadPointer(target, stackAt+native.Addr(8*number))
		regs.Set(number, value)
	}
	sp := 7
	if p.arm64 {
		sp = 31
	}
	regs.Set(sp, stackAt)
	anchors := native.Anchors{Addrs: []native.Addr{stackAt + 200, stackAt + 400}, Function: native.Ranges{{Start: codeAt + 0x300, End: codeAt + 0x380}}}
	stack := native.NewUnwinder(space).Unwind(regs, native.NewSnapshot(target, 8), anchors, nil)
	_, _ = space.Interruption(&native.Frame{SP: stackAt})
	if len(stack.Frames) == 0 || len(stack.Frames) > len(p.stack)*64+64 {
		return "unwinding made no progress, or did not end"
	}
	return ""
}

func library(t testing.TB) ([]byte, native.Range) {
	image := fake.Image(t, testbed.SmallLibraries(t)[0])
	space, _ := native.NewSpace(imaginary{code: image}.target())
	function, found := space.Modules()[0].Export("outer")
	if !found {
		t.Fatal("a module that is copied from memory should still have its exports")
	}
	return image, function
}

func TestUnwindingEndsOnAnyStack(t *testing.T) {
	image, function := library(t)
	word := rapid.OneOf(rapid.Uint64Range(uint64(function.Start), uint64(function.End)), rapid.Uint64Range(stackAt, stackAt+1024), rapid.Uint64())
	rapid.Check(t, func(t *rapid.T) {
		stack, _ := binary.Append(nil, binary.LittleEndian, rapid.SliceOfN(word, 128, 128).Draw(t, "stack"))
		if problem := (imaginary{code: image, stack: stack}).unwind(); problem != "" {
			t.Fatal(problem)
		}
	})
}

func FuzzUnwind(f *testing.F) {
	image, function := library(f)
	var stack []byte
	for i := range 128 {
		stack = binary.LittleEndian.AppendUint64(stack, uint64(function.Start)+uint64(i)%function.Size())
	}
	f.Add(image, stack, false)
	// A call, and then a frame record is taken off the stack.
	f.Add(bytes.Repeat([]byte("\x00\x00\x3f\xd6\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"), 700), bytes.Repeat(stack, 2), true)
	f.Fuzz(func(t *testing.T, code, stack []byte, arm64 bool) {
		if problem := (imaginary{code: code, stack: stack, arm64: arm64}).unwind(); problem != "" {
			t.Fatal(problem)
		}
	})
}

// mortal is a target that exits when it is told to.
type mortal struct {
	*fake.Target
	gone bool
}

func (m *mortal) Gone() bool { return m.gone }

func TestSearchEndsWithItsTarget(t *testing.T) {
	const words = 1 << 17
	for gone, wholeSearch := range map[bool]bool{false: true, true: false} {
		target := &mortal{Target: imaginary{code: make([]byte, 4096), stack: make([]byte, 8*words)}.target()}
		space, err := native.NewSpace(target)
		testbed.Check(t, err)
		reads := 0
		target.gone = gone
		target.OnRead = func(native.Addr) { reads++ }
		lost := native.AMD64.ThreadInSyscall(-1, [6]uint64{}, stackAt, 1)
		native.NewUnwinder(space).Unwind(lost.Regs, target, native.Anchors{}, nil)
		if (reads >= words) != wholeSearch || !wholeSearch && reads > 1000 {
			t.Errorf("gone %v: %d reads", gone, reads)
		}
	}
}
