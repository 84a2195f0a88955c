package lines

import (
	"iter"
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// itself offers a file as its own companion, so that fuzzing reaches the code that reads those.
type itself struct{ *elfmap.File }

func (i itself) Shared(string, []byte) *elfmap.File { return i.File }
func (i itself) Split(string, string) iter.Seq[*elfmap.File] {
	return slices.Values([]*elfmap.File{i.File})
}

func TestInlinedCall(t *testing.T) {
	for _, image := range testbed.SmallLibraries(t) {
		file, _ := elfmap.Parse(image)
		function, _ := file.Dynsym().Find("outer")
		var addrs []uint64
		for i := range function.Size {
			addrs = append(addrs, function.Value+i)
		}
		found, err := Resolve(file, itself{file}, addrs)
		testbed.Check(t, err)
		if !slices.ContainsFunc(found, func(p []Position) bool {
			return len(p) == 2 && p[0].Function == "outer" && p[0].Line == 4 && p[1].Function == "inner" && p[1].Line == 3
		}) {
			t.Errorf("no address has inner within outer: %v", found)
		}
	}
}

func FuzzResolve(f *testing.F) {
	for _, image := range testbed.SmallLibraries(f) {
		file, _ := elfmap.Parse(image)
		function, _ := file.Dynsym().Find("outer")
		f.Add(image, uint32(function.Value))
	}
	f.Fuzz(func(t *testing.T, image []byte, start uint32) {
		if file, err := elfmap.Parse(image); err == nil {
			if found, _ := Resolve(file, itself{file}, []uint64{uint64(start), uint64(start) + 9}); len(found) != 2 {
				t.Error("want an answer for each address")
			}
		}
	})
}
