package elfmap

import (
	"bytes"
	"debug/elf"
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

func TestAgreesWithDebugELF(t *testing.T) {
	for _, image := range testbed.SmallLibraries(t) {
		reference, err := elf.NewFile(bytes.NewReader(image))
		testbed.Check(t, err)
		f, err := Parse(image)
		testbed.Check(t, err)
		info, err := f.Debug("info")
		testbed.Check(t, err)
		if want, _ := reference.Section(".debug_info").Data(); !bytes.Equal(info, want) {
			t.Error(".debug_info differs")
		}
		exported, err := reference.DynamicSymbols()
		testbed.Check(t, err)
		want := exported[slices.IndexFunc(exported, func(s elf.Symbol) bool { return s.Name == "outer" })]
		f.sections = nil // as in an image copied from memory
		if got, _ := f.Dynsym().Find("outer"); got.Value != want.Value || got.Size != want.Size || f.Dynsym().Len() != len(exported)+1 || len(f.BuildID()) != 20 {
			t.Errorf("with no sections: %+v among %d, want %+v; build id %x", got, f.Dynsym().Len(), want, f.BuildID())
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, image := range testbed.SmallLibraries(f) {
		f.Add(image)
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		file, err := Parse(image)
		if err != nil {
			return
		}
		file.BuildID()
		_, _ = file.Debug("info")
		for _, table := range []Table{file.Symtab(), file.Dynsym()} {
			if s, found := table.Find("outer"); found && string(table.Name(s)) != "outer" {
				t.Errorf("found %q", table.Name(s))
			}
		}
	})
}
