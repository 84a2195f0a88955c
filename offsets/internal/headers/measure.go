// Package headers measures CPython's structures by compiling against its headers.
package headers

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A Build is the headers of one interpreter.
type Build struct {
	Version      int // 100*major+minor
	FreeThreaded bool
	Include      string
	// Compiler is a command and its flags. It is "cc" if empty.
	Compiler []string
}

// Fields returns the fields that the build has.
func (b Build) Fields() []Field {
	return slices.DeleteFunc(Fields(), func(f Field) bool {
		return b.Version < f.From || f.To != 0 && b.Version > f.To || f.FreeThreaded && !b.FreeThreaded
	})
}

// InTable reports whether the build's _Py_DebugOffsets gives a field.
func (b Build) InTable(f Field) bool { return f.Table != "" && b.Version >= max(313, f.TableFrom) }

// Measure returns the value of each field by its name, and the position of each
// member of _Py_DebugOffsets by its own. Nothing is run, so a cross compiler will do.
func (b Build) Measure() (map[string]int, error) {
	var names []string
	var source strings.Builder
	source.WriteString(preamble)
	define := func(name, expression string) {
		if member, isBit := strings.CutPrefix(expression, "BIT("); isBit {
			fmt.Fprintf(&source, "const PyASCIIObject bit%d = {.state.%s = 1};\n", len(names), strings.TrimSuffix(member, ")"))
		} else {
			fmt.Fprintf(&source, "const long value%d = (long)(%s);\n", len(names), expression)
		}
		names = append(names, name)
	}
	for _, f := range b.Fields() {
		define(f.Name, f.C)
		for term := range strings.FieldsSeq(f.Table) {
			if b.InTable(f) && term != "+" && term != "-" {
				define(term, "AT(_Py_DebugOffsets, "+term+")")
			}
		}
	}
	constants, err := b.compile(source.String())
	if err != nil {
		return nil, err
	}
	values := map[string]int{}
	for i, name := range names {
		if data, found := constants[fmt.Sprint("value", i)]; found {
			values[name] = int(binary.LittleEndian.Uint64(data))
			continue
		}
		object := constants[fmt.Sprint("bit", i)]
		at := slices.IndexFunc(object, func(b byte) bool { return b != 0 })
		values[name] = 8*at + bits.TrailingZeros8(object[at])
	}
	return values, nil
}

func (b Build) compile(source string) (map[string][]byte, error) {
	dir, err := os.MkdirTemp("", "offsets")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	object := filepath.Join(dir, "measure.o")
	if b.Compiler == nil {
		b.Compiler = []string{"cc"}
	}
	cc := exec.Command(b.Compiler[0], slices.Concat(b.Compiler[1:], []string{"-w", "-c", "-xc", "-", "-o", object,
		"-I" + b.Include, "-I" + filepath.Join(b.Include, "internal", "mimalloc")})...)
	if b.FreeThreaded {
		cc.Args = append(cc.Args, "-DPy_GIL_DISABLED=1")
	}
	cc.Stdin = strings.NewReader(source)
	if output, err := cc.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling against %s: %w\n%s", b.Include, err, output)
	}
	file, err := elf.Open(object)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	symbols, err := file.Symbols()
	if err != nil {
		return nil, err
	}
	data, err := file.Section(".rodata").Data()
	constants := map[string][]byte{}
	for _, s := range symbols {
		if elf.ST_BIND(s.Info) == elf.STB_GLOBAL && elf.ST_TYPE(s.Info) == elf.STT_OBJECT {
			constants[s.Name] = data[s.Value : s.Value+s.Size]
		}
	}
	return constants, err
}

const preamble = `
#define Py_BUILD_CORE 1
#include <stddef.h>
#include <Python.h>
#include <frameobject.h>
#define V (100 * PY_MAJOR_VERSION + PY_MINOR_VERSION)
#if V <= 310
#include <longintrepr.h>
#endif
#if V == 307
#include <internal/pystate.h>
#elif V >= 308
#include <internal/pycore_pystate.h>
#endif
#if V >= 309
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if V >= 311
#include <internal/pycore_frame.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_object.h>
#endif
#if V >= 314
#include <internal/pycore_interpframe.h>
#endif
#define AT offsetof
`
