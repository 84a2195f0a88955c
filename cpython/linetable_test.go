package cpython

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/offsets"
)

// listLines prints each code object of two large modules, with the interpreter's own line for every instruction.
const listLines = `
import argparse, binascii, ctypes, json, tarfile
def show(code):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    lines = [max(ctypes.pythonapi.PyCode_Addr2Line(ctypes.py_object(code), at), 0) for at in range(0, len(code.co_code), 2)]
    print(json.dumps(dict(First=code.co_firstlineno, Table=binascii.hexlify(table).decode(), Lines=lines)))
    for constant in code.co_consts:
        if hasattr(constant, "co_code"):
            show(constant)
for module in argparse, tarfile:
    with open(module.__file__.rstrip("c"), "rb") as source:
        show(compile(source.read(), "module", "exec"))
`

func TestLinesAgreeWithTheInterpreter(t *testing.T) {
	for _, python := range testbed.Pythons(t) {
		t.Run(python.Name, func(t *testing.T) {
			t.Parallel()
			compared := 0
			for line := range strings.Lines(testbed.Run(t, python.Path, "-c", listLines)) {
				var code struct {
					First int
					Table string
					Lines []int
				}
				testbed.Check(t, json.Unmarshal([]byte(line), &code))
				table, _ := hex.DecodeString(code.Table)
				decoded := decodeLines(traitsOf(offsets.Version{Major: python.Version / 100, Minor: python.Version % 100}).lineFormat, table, code.First)
				for i, want := range code.Lines {
					compared++
					if decoded.at(2*i) != want {
						t.Fatalf("the function at line %d has line %d at byte %d, want %d", code.First, decoded.at(2*i), 2*i, want)
					}
				}
			}
			if compared < 10000 {
				t.Errorf("only %d instructions were compared", compared)
			}
		})
	}
}

func FuzzLineTables(f *testing.F) {
	f.Add([]byte{0x80, 0, 0xe8, 0x43, 1, 0xf8, 4, 0x80})
	f.Fuzz(func(t *testing.T, table []byte) {
		for format := range locations + 1 {
			if line := decodeLines(format, table, 1).at(len(table)); line < 0 {
				t.Errorf("line %d", line)
			}
		}
	})
}
