package cpython

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/offsets"
)

func TestReturnOpcodes(t *testing.T) {
	const script = `import dis; print(sorted(number for name, number in dis.opmap.items() if name.startswith("RETURN_")))`
	for _, python := range testbed.Pythons(t) {
		var own []byte
		testbed.Check(t, json.Unmarshal([]byte(testbed.Run(t, python.Path, "-c", script)), &own))
		if ours := returnOpcodesOf(offsets.Version{Major: python.Version / 100, Minor: python.Version % 100}); !slices.Equal(ours, own) {
			t.Errorf("%s: %v, want %v", python.Name, ours, own)
		}
	}
}
