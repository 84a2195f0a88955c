package variables

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native/internal/elfmap"
	"github.com/pystackx/pystackx/native/internal/lines"
)

// itself offers a file as its own companion, so that fuzzing reaches the code that reads those.
type itself struct{ *elfmap.File }

func (i itself) Shared(string, []byte) *elfmap.File { return i.File }
func (i itself) Split(string, string) iter.Seq[*elfmap.File] {
	return slices.Values([]*elfmap.File{i.File})
}

// readAt has 7 in every register, and the same byte all over memory.
func readAt(image []byte, site uint64, fill byte, options Options) []Variable {
	file, err := elfmap.Parse(image)
	if err != nil {
		return nil
	}
	positions, _ := lines.Resolve(file, itself{file}, []uint64{site})
	return slices.Concat(Read(positions[0], Frame{
		Site: site, CFA: 0x1000, Register: func(int) (uint64, bool) { return 7, true },
		Read: func(_ uint64, p []byte) error {
			for i := range p {
				p[i] = fill
			}
			return nil
		},
	}, options)...)
}

func entryOf(image []byte, name string) uint64 {
	file, _ := elfmap.Parse(image)
	function, _ := file.Dynsym().Find(name)
	return function.Value
}

func TestArgumentInARegister(t *testing.T) {
	for _, image := range testbed.SmallLibraries(t) {
		got := readAt(image, entryOf(image, "outer"), 0, Options{})
		if !strings.Contains(fmt.Sprint(got), "7 true}") {
			t.Error(got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, image := range testbed.SmallLibraries(f) {
		f.Add(image, uint32(entryOf(image, "outer")), byte(0))
	}
	rich := testbed.Compile(f, "testdata/types.c", "-g", "-O0", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro")
	f.Add(rich, uint32(entryOf(rich, "use")+16), byte('a'))
	f.Fuzz(func(t *testing.T, image []byte, site uint32, fill byte) {
		nothing := func(uint64) string { return "" }
		for _, v := range readAt(image, uint64(site), fill, Options{Depth: 3, Length: 100, Object: nothing, Tensor: nothing}) {
			if len(v.Value) > 2000+len(image) {
				t.Errorf("%s has %d bytes", v.Name, len(v.Value))
			}
		}
	})
}
