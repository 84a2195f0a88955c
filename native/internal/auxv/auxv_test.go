package auxv

import (
	"testing"

	"github.com/pystackx/pystackx/internal/testbed/fake"
)

func TestVectorIsFoundBehindRemovedVariables(t *testing.T) {
	const stack, pointer = 0x1000, 0x7ffd0000
	var target fake.Target
	target.MapData(stack, 4096)
	target.Put(stack, []uint64{1, pointer, 0, pointer, 0, 0, 0, VDSO, 0x5000, Random, 0x6000, 0, 0})
	if got := lookUp(vectorAbove(&target, stack), Random); got != 0x6000 {
		t.Error(got)
	}
}
