package testbed

import (
	"path/filepath"
	"testing"
)

// SmallLibraries returns ELF images of a few kilobytes, to seed fuzzing.
func SmallLibraries(t testing.TB) (images [][]byte) {
	source := filepath.Join(filepath.Dir(Run(t, "go", "env", "GOMOD")), "testdata", "small.c")
	for _, variant := range [][]string{{"-gdwarf-5"}, {"-gdwarf-4", "-Wl,--no-eh-frame-hdr,--hash-style=sysv"},
		{"-g", "-gz", "-fno-asynchronous-unwind-tables"}} {
		flags := append([]string{"-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,--build-id"},
			variant...)
		images = append(images, Compile(t, source, flags...))
	}
	return images
}
