package offsets

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/offsets/internal/headers"
)

// debugOffsetsOf reads the table from the interpreter's file, where it is already filled in.
func debugOffsetsOf(t testing.TB, python testbed.Python) []byte {
	libraries, _ := filepath.Glob(filepath.Join(python.Prefix, "lib", "libpython3.*.so.1.0"))
	for _, path := range append([]string{python.Path}, libraries...) {
		image, err := os.ReadFile(path)
		testbed.Check(t, err)
		if at := bytes.Index(image, []byte(Cookie+"\xf0")); at >= 0 {
			return image[at : at+DebugOffsetsSize]
		}
	}
	t.Fatal("no table in", python.Path)
	return nil
}

func TestLayoutsAgreeWithInstalledHeaders(t *testing.T) {
	for _, python := range testbed.Pythons(t) {
		t.Run(python.Name, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat(filepath.Join(python.Include, "Python.h")); err != nil {
				testbed.Missing(t, "the interpreter's headers")
			}
			layout, err := For(Version{Major: python.Version / 100, Minor: python.Version % 100})
			if python.Version >= 313 {
				layout, err = FromDebugOffsets(debugOffsetsOf(t, python))
			}
			testbed.Check(t, err)
			measured, err := headers.Build{Version: python.Version, FreeThreaded: python.FreeThreaded, Include: python.Include}.Measure()
			testbed.Check(t, err)
			for group, members := range reflect.ValueOf(*layout).Fields() {
				for member, value := range members.Fields() {
					want, present := measured[group.Name+"."+member.Name]
					if !present {
						want = Absent
					}
					if group.Name != "Version" && value.Int() != int64(want) {
						t.Errorf("%s.%s is %d, and %d in the headers", group.Name, member.Name, value.Int(), want)
					}
				}
			}
		})
	}
}

func TestUnsupportedVersions(t *testing.T) {
	for hex, phrase := range map[uint32]string{0x031000f0: "3.16.0 is newer", 0x030f00a3: "3.15.0a3 is an alpha", 0x03050af0: "3.5.10 is not supported"} {
		_, err := For(VersionFromHex(hex))
		if _, typed := errors.AsType[UnsupportedError](err); !typed || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%#x: %v", hex, err)
		}
	}
}

func FuzzFromDebugOffsets(f *testing.F) {
	f.Add([]byte("\xf0\x00\x0e\x03\x00\x00\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		table := make([]byte, DebugOffsetsSize)
		copy(table, append([]byte(Cookie), data...))
		if layout, err := FromDebugOffsets(table); err == nil && (layout.Frame.Code > largestOffset || !layout.Version.AtLeast(3, 13)) {
			t.Errorf("%+v", layout)
		}
	})
}

func TestGeneratedFileIsUpToDate(t *testing.T) {
	t.Parallel()
	testbed.Tool(t, "aarch64-linux-gnu-gcc")
	testbed.Program(t, "3.15", "python")
	fresh := filepath.Join(t.TempDir(), "layouts.go")
	testbed.Run(t, "go", "run", "./internal/generate", fresh)
	testbed.Run(t, "diff", "layouts_generated.go", fresh)
}
